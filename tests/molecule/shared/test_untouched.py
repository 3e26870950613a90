from lab import attach

# Logs, clocks and Ansible's own scratch folders move on every login.
WRITTEN_SINCE = """
find /etc /opt /usr/local /home /root /var/lib -cnewer /tmp/snapshot ! -type d \
    ! -path '*/.ansible/*' ! -path '/var/lib/systemd/*' ! -path '/var/lib/sudo/*'
"""


def test_no_file_was_written():
    lab = attach()
    assert {host: lab.sh(host, WRITTEN_SINCE).stdout for host in lab.hosts} == dict.fromkeys(lab.hosts, "")
