"""One cluster through its life. The steps build on each other, in this order."""

import json

import pytest
import yaml

from lab import attach

BY_HAND = "192.0.2.7 licence-server  # added by hand"
KEY = "/var/lib/azure-rdma/keys/rdmajob/id_ecdsa"


@pytest.fixture(scope="module")
def lab():
    return attach()


def run(lab, playbook, hosts, *arguments):
    result = lab.playbook(playbook, *arguments, inventory=lab.write_inventory(hosts=hosts), timeout=300)
    assert result.returncode == 0, result.output
    return result


def listed(lab, host):
    """The names in each of the host's lists, which must agree."""
    read = {
        name: lab.sh(host, f"cat /etc/azure-rdma/{name}").stdout
        for name in ("machines.yml", "hostfile.intel", "hostfile.openmpi")
    }
    names = [machine["name"] for machine in yaml.safe_load(read["machines.yml"])["machines"]]
    assert [line.split(":")[0] for line in read["hostfile.intel"].splitlines()] == names
    assert [line.split()[0] for line in read["hostfile.openmpi"].splitlines()] == names
    hosts = lab.sh(host, "cat /etc/hosts").stdout.splitlines()
    assert [line.split()[1] for line in hosts if line.startswith("10.")] == names
    return names


def logs_in(lab, source, target, options=""):
    return lab.sh(source, f"ssh -o BatchMode=yes {options} {target} true", user="rdmajob", check=False).returncode == 0


def verdict_on(lab, host, subject):
    vm_id = lab.sh(subject, "cat /etc/machine-id").stdout.strip()
    return json.loads(lab.sh(host, "cat /var/lib/azure-rdma/status.json").stdout)["vms"].get(vm_id, {}).get("status")


def test_the_first_two_nodes(lab):
    lab.sh("n01", f"echo '{BY_HAND}' >> /etc/hosts")
    run(lab, "site", ["n02", "n01"])
    assert listed(lab, "n01") == listed(lab, "n02") == ["n01", "n02"]


def test_scale_out_under_limit_reaches_every_member(lab):
    result = run(lab, "site", ["n01", "n02", "n03", "n04"], "--limit", "n03,n04")
    assert "outside --limit: n[01-02]" in result.output
    for host in lab.hosts:
        assert listed(lab, host) == ["n01", "n02", "n03", "n04"]
    assert logs_in(lab, "n01", "n04")
    assert logs_in(lab, "n03", "n02")
    assert result.report()["verdict"] == "pass"


def test_limit_never_shrinks_a_list(lab):
    result = run(lab, "cluster", lab.hosts, "--limit", "n02")
    assert set(result.changed.values()) == {0}
    assert listed(lab, "n02") == list(lab.hosts)


def test_an_unreachable_node_stays_listed_and_trusted(lab):
    lab.stop_sshd("n04", keep_ansible=False)
    inventory = lab.write_inventory(host_vars={"n01": {"azure_rdma_labels": {"rack": "a"}}})
    result = lab.playbook("cluster", inventory=inventory, timeout=300)
    lab.start_sshd("n04")
    assert result.returncode != 0
    assert "n04: Ansible could not observe it" in result.output
    assert result.changed["n02"] == 1
    assert listed(lab, "n02") == list(lab.hosts)
    assert logs_in(lab, "n04", "n02")
    assert logs_in(lab, "n02", "n04")


def test_a_removed_node_leaves_the_lists_and_loses_access(lab):
    result = run(lab, "cluster", ["n01", "n02", "n03"], "--limit", "n01")
    assert "Left, with their keys withdrawn: n04" in result.output
    for host in ("n01", "n02", "n03"):
        assert listed(lab, host) == ["n01", "n02", "n03"]
        assert not logs_in(lab, "n04", host)


def test_a_new_vm_under_an_old_name_is_noticed_and_the_old_key_refused(lab):
    members = ["n01", "n02", "n03"]
    old_key = lab.sh("n03", f"cat {KEY}").stdout
    assert verdict_on(lab, "n01", "n03") == "healthy"
    lab.replace("n03")
    result = run(lab, "runtime", members, "--limit", "n03")
    assert "to be validated again: n03" in result.output
    assert verdict_on(lab, "n01", "n03") is None
    assert logs_in(lab, "n01", "n03")
    assert logs_in(lab, "n03", "n01")

    lab.sh("n03", f"umask 077; echo '{old_key}' > old_key", user="rdmajob")
    only = "-F /dev/null -o GlobalKnownHostsFile=/etc/azure-rdma/known_hosts -i"
    assert logs_in(lab, "n03", "n01", f"{only} {KEY}")
    assert not logs_in(lab, "n03", "n01", f"{only} old_key")

    run(lab, "validate", members, "--limit", "n03")
    assert verdict_on(lab, "n01", "n03") == "healthy"


def test_lines_written_by_hand_were_kept(lab):
    assert lab.sh("n01", "cat /etc/hosts").stdout.splitlines().count(BY_HAND) == 1
