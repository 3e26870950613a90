from lab import attach

# Clocks, sudo's notes and Ansible's scratch folders move on every login.
WRITTEN_SINCE = """
find /etc /opt /usr/local /home /root /var/lib -cnewer /tmp/snapshot ! -type d \
    ! -path '*/.ansible/*' ! -path '/var/lib/systemd/*' ! -path '/var/lib/sudo/*' ! -name .sudo_as_admin_successful
"""


def test_no_file_was_written():
    lab = attach()
    for host in lab.hosts:
        written = lab.sh(host, WRITTEN_SINCE).stdout
        assert not written, f"{host}: {written}"
