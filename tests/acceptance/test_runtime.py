"""Accounts, trust and MPI through the real playbooks, on light hosts."""

import pytest

from lab import MPI_ROOT, light_hosts

KEY = "/var/lib/azure-rdma/keys/rdmajob/id_ecdsa"
SSH = "ssh -o BatchMode=yes"


def succeeds(lab, host, command, user="rdmajob"):
    return lab.sh(host, command, user=user, check=False).returncode == 0


def test_trust_on_a_shared_home_with_an_account_that_was_there():
    with light_hosts(4, mpi=True, shared_home=True) as lab:
        lab.sh("n02", "useradd -m -u 4321 -s /bin/bash rdmajob")
        own = "ServerAliveInterval 7\nHost backup\n  Port 2200\n"
        lab.sh("n02", "ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519 -C mine", user="rdmajob")
        lab.sh("n02", f"cd .ssh; cp id_ed25519.pub authorized_keys; printf '{own}' > config", user="rdmajob")
        members = lab.write_inventory(hosts=["n01", "n02", "n03"])

        first = lab.playbook("runtime", "--diff", "-vvv", inventory=members)
        assert first.returncode == 0, first.output
        assert "PRIVATE KEY" not in first.output
        assert lab.sh("n01", f"sed -n 5p {KEY}").stdout.strip() not in first.output
        assert set(lab.playbook("runtime", inventory=members).changed.values()) == {0}

        assert not succeeds(lab, "n01", "ls /opt/azure-rdma/intel-mpi-*", "root")
        assert MPI_ROOT in lab.sh("n01", "cat /etc/azure-rdma/cluster.yml").stdout
        for source in ("n01", "n02", "n03"):
            for target in ("n01", "n02", "n03"):
                assert lab.sh(source, f"{SSH} {target} id -u", user="rdmajob").stdout == "4321\n"
        assert lab.sh("n01", "cat .ssh/config", user="rdmajob").stdout.endswith(own)
        assert "port 2200\n" in lab.sh("n01", "ssh -G backup", user="rdmajob").stdout
        assert "serveraliveinterval 7\n" in lab.sh("n01", "ssh -G backup", user="rdmajob").stdout
        assert lab.sh("n01", "head -1 .ssh/authorized_keys", user="rdmajob").stdout.endswith(" mine\n")
        assert not succeeds(lab, "n01", f"{SSH} root@n02 true")
        assert not succeeds(lab, "n01", f"{SSH} -o StrictHostKeyChecking=no n02 true", "root")

        key = lab.sh("n01", f"cat {KEY}").stdout
        lab.sh("n04", f"umask 077; echo '{key}' > /tmp/key")
        outsider = f"{SSH} -o StrictHostKeyChecking=no -i /tmp/key rdmajob@{lab.address('n02')} true"
        assert "Permission denied" in lab.sh("n04", outsider, check=False).stderr

        lab.replace("n03")
        assert "Host key verification failed" in lab.sh("n01", f"{SSH} n03 true", user="rdmajob", check=False).stderr


@pytest.mark.parametrize(
    ("prepare", "users", "cause"),
    [
        ("true", "root", "root is root on n01"),
        ("true", "admin", "may use sudo"),
        ("groupadd docker; useradd -G docker rdmajob", "rdmajob", "is in the group docker on n02"),
        ("echo 'rdmajob ALL=(ALL) /bin/sh' > /etc/sudoers.d/job", "rdmajob", "may use sudo on n02"),
    ],
)
def test_an_account_with_root_rights_is_refused(prepare, users, cause):
    with light_hosts(2, mpi=True) as lab:
        lab.sh("n02", prepare)
        result = lab.playbook("runtime", "-e", f"azure_rdma_job_users={users}")
        assert result.returncode != 0
        assert cause in result.output
        assert not succeeds(lab, "n02", f"grep hpcops ~{users}/.ssh/authorized_keys", "root")


def test_an_account_that_is_no_longer_a_job_user_loses_its_trust():
    with light_hosts(2, mpi=True) as lab:
        login = f"{SSH} -o StrictHostKeyChecking=no -i {KEY.replace('rdmajob', 'guest')} n02 true"
        assert lab.playbook("runtime", "-e", "azure_rdma_job_users=rdmajob,guest").returncode == 0
        assert succeeds(lab, "n01", login, "guest")
        assert lab.playbook("cluster").returncode == 0
        assert not succeeds(lab, "n01", login, "guest")
        assert succeeds(lab, "n01", f"{SSH} n02 true")


def test_wrong_input_fails_before_any_change(tmp_path):
    with light_hosts(2) as lab:
        clash = lab.write_inventory(host_vars={"n02": {"azure_rdma_address": lab.address("n01")}})
        cases = [
            (["-e", "azure_rdma_fabric=infinband"], None, "azure_rdma_fabric"),
            (["-e", "azure_rdma_enabled=perhaps"], None, "azure_rdma_enabled"),
            (["-e", "azure_rdma_fabrik=tcp"], None, "Did you mean azure_rdma_fabric"),
            ([], clash, "n[01-02] have the same address"),
        ]
        for arguments, inventory, cause in cases:
            result = lab.playbook("runtime", *arguments, inventory=inventory)
            assert result.returncode != 0
            assert cause in result.output
            assert not succeeds(lab, "n01", "test -e /etc/azure-rdma", "root")

        (tmp_path / "impi_rt-2021.19.3-py2.py3-none-manylinux_2_28_x86_64.whl").write_text("not Intel's")
        result = lab.playbook("runtime", "-e", f"azure_rdma_mpi_source={tmp_path}")
        assert "has SHA-256" in result.output
        assert not succeeds(lab, "n01", "test -e /opt/azure-rdma", "root")
