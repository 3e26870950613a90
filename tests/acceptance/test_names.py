"""Sites where DNS or cloud-init looks after the names, with the real dnsmasq and cloud-init on light hosts."""

import pytest

from lab import light_hosts

ZONE = "lab.example"
PACKAGES = ("dnsmasq-base", "cloud-init")
SSH = "ssh -o BatchMode=yes"


@pytest.fixture(scope="module")
def lab():
    with light_hosts(7, mpi=True, shared_home=True, packages=PACKAGES) as running:
        yield running


def succeeded(lab, playbook, *arguments, **options):
    result = lab.playbook(playbook, *arguments, **options)
    assert result.returncode == 0, result.output
    return result


def serve_names(lab, addresses):
    records = "".join(f"{address} {name}.{ZONE}\n" for name, address in addresses.items())
    start = "dnsmasq --no-hosts --no-resolv --local=/#/ --addn-hosts=/etc/zone --pid-file=/run/zone.pid --user=root"
    lab.sh(
        "n01",
        f"echo '{records}' > /etc/zone; if [ -e /run/zone.pid ]; then kill -HUP $(cat /run/zone.pid); else {start}; fi",
    )


def join_site(lab, host):
    """As an autoscaler's image has it: names from DNS, one account for all nodes, and no host key checking."""
    lab.sh(
        host,
        f"printf 'search {ZONE}\\nnameserver {lab.address('n01')}\\n' > /etc/resolv.conf; "
        "sed -i 's/^hosts:.*/hosts: files dns/' /etc/nsswitch.conf; "
        "printf 'StrictHostKeyChecking no\\nUserKnownHostsFile /dev/null\\nLogLevel ERROR\\n' "
        "> /etc/ssh/ssh_config.d/site.conf; useradd -m -u 4321 -s /bin/bash -p '*' rdmajob",
    )


def test_a_vm_that_is_replaced_under_its_name_breaks_nobodys_ssh(lab):
    addresses = {host: lab.address(host) for host in ("n01", "n02", "n03")}
    serve_names(lab, addresses)
    for host in lab.hosts[:4]:
        join_site(lab, host)
    lab.sh("n01", "ssh-keygen -q -N '' -f ~/.ssh/id_rsa; cp .ssh/id_rsa.pub .ssh/authorized_keys", user="rdmajob")
    members = lab.write_inventory(hosts=list(addresses))
    succeeded(lab, "site", inventory=members)
    assert set(succeeded(lab, "runtime", inventory=members).changed.values()) == {0}
    assert "n03" not in lab.sh("n02", "cat /etc/hosts").stdout

    # The fourth host is the new VM: the same name, another address and other host keys.
    lab.stop("n03")
    lab.sh("n04", "hostname n03")
    serve_names(lab, addresses | {"n03": lab.address("n04")})
    assert lab.sh("n02", "getent hosts n03").stdout.split()[0] == lab.address("n04")
    there = lab.sh("n02", f"{SSH} n03 {SSH} n01 hostname", user="rdmajob")
    assert (there.stdout, there.stderr) == ("n01\n", "")

    moved = {"n03": {"ansible_host": lab.address("n04")}}
    members = lab.write_inventory(hosts=list(addresses), host_vars=moved)
    succeeded(lab, "site", "--limit", "n03", inventory=members)

    # A site that checks host keys has them from us, and still refuses a wrong one.
    lab.sh("n02", "rm /etc/ssh/ssh_config.d/site.conf")
    succeeded(lab, "cluster", inventory=members)
    assert lab.sh("n02", f"{SSH} n03 hostname", user="rdmajob").stdout == "n03\n"
    serve_names(lab, addresses | {"n03": lab.address("n01")})
    assert "verification failed" in lab.sh("n02", f"{SSH} n03 true", user="rdmajob", check=False).stderr


@pytest.mark.parametrize(("host", "mode"), [("n05", "true"), ("n06", "localhost")])
def test_our_names_come_back_after_cloud_init_has_written_the_file(lab, host, mode):
    """Light hosts have no systemd, so the test runs the stage's two commands itself."""
    settings = f"datasource_list: [None]\nmanage_etc_hosts: {mode}\nfqdn: {host}.{ZONE}\nhostname: {host}"
    lab.sh(host, f"echo '{settings}' > /etc/cloud/cloud.cfg.d/99-site.cfg")
    stage = "cloud-init single --name update_etc_hosts --frequency always"
    drop_in = "/etc/systemd/system/cloud-init.service.d/azure-rdma.conf"
    lab.sh(host, stage)
    lab.replace("n07")
    members = lab.write_inventory(hosts=[host, "n07"])
    succeeded(lab, "cluster", inventory=members)
    assert lab.sh("n07", f"ls {drop_in}", check=False).returncode

    lab.sh(host, stage)
    assert "\n127.0.1.1" in "\n" + lab.sh(host, "cat /etc/hosts").stdout
    lab.sh(host, f"$(sed -n 's/^ExecStartPost=-//p' {drop_in})")
    for name in (host, "n07"):
        found = lab.sh(host, f"getent ahostsv4 {name}").stdout.splitlines()
        assert {line.split()[0] for line in found} == {lab.address(name)}
    assert lab.sh(host, "hostname -f").stdout == f"{host}.{ZONE}\n"
    assert set(succeeded(lab, "cluster", inventory=members).changed.values()) == {0}
