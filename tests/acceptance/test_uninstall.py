"""`uninstall` on light hosts."""

import pytest

from lab import light_hosts
from lab.mpi import MPI_LIBRARIES
from lab.system import wait_for
from support import slurm
from support.jobs import USER, deploy
from support.last_release import last_release
from support.node_files import ACCOUNT_TABLES, differing, files_of

CONFIRM = {"azure_rdma_confirm": True}
SECRET = {"azure_rdma_mpi_env": {"I_MPI_WAIT_MODE": "1", "HF_TOKEN": "s3cret"}}
HOME = f"/home/{USER}"
NAMES = {"n01": "hpc-1", "n02": "hpc-2", "n03": "hpc-3", "n04": "hpc-4"}
OUR_FILES = "ls -d /etc/azure-rdma/* /var/lib/azure-rdma /usr/local/*bin/*rdma* /etc/profile.d/azure* 2>/dev/null; true"


@pytest.mark.parametrize("set_up_by", ["this release", "the last release"])
def test_only_what_it_names_is_left_and_site_works_again(tmp_path, set_up_by):
    with light_hosts(2, login="admin", packages=MPI_LIBRARIES) as lab:
        fresh = files_of(lab, "n02")
        deploy(lab, "site", extra_vars=SECRET, env=last_release(tmp_path) if set_up_by == "the last release" else {})
        lab.sh("n02", "echo result >data", user=USER)
        installed = files_of(lab, "n02")
        assert {"/etc/hosts", "/opt/azure-rdma", "/usr/local/bin/rdma-run"} < differing(fresh, installed)

        refused = lab.playbook("uninstall")
        assert refused.returncode != 0
        assert "azure_rdma_confirm=true" in refused.output
        preview = deploy(lab, "uninstall", "--check", "--diff")
        assert "removed: /usr/local/bin/rdma-run" in preview.output
        assert "+127.0.1.1" in preview.output
        assert not differing(installed, files_of(lab, "n02"))

        done = deploy(lab, "uninstall", "--diff", extra_vars=CONFIRM)
        assert done.output.count("removed: ") == preview.output.count("removed: ")
        assert not any(secret in preview.output + done.output for secret in ("s3cret", "PRIVATE KEY"))
        said = done.output.partition("This stays on n[01-02]:\n")[2].partition("\nok: ")[0].splitlines()
        assert said[:2] == [
            f"  The account {USER}, with its data in {HOME}.",
            "  Drivers and packages, also those that we installed.",
        ]
        left = differing(fresh, files_of(lab, "n02")) - ACCOUNT_TABLES
        of_the_account = {"", "/.bash_logout", "/.bashrc", "/.profile", "/.ssh", "/data"}
        assert left == {HOME + name for name in of_the_account}

        assert set(deploy(lab, "uninstall", extra_vars=CONFIRM).changed.values()) == {0}
        if set_up_by == "this release":
            assert deploy(lab, "site").report()["verdict"] == "pass"


def test_a_slurm_cluster_with_one_home_is_uninstalled_node_by_node():
    def trusts(host, other):
        return lab.sh(host, f"ssh -o BatchMode=yes {other} true", user=USER, check=False).returncode == 0

    with light_hosts(4, mpi=True, shared_home=True, packages=slurm.PACKAGES) as lab:
        deploy(lab)
        lab.sh("n01", "echo 'ssh-ed25519 AAAA laptop' >>.ssh/authorized_keys", user=USER)
        slurm.start(lab, names=NAMES, settings="Include /etc/azure-rdma/slurm.conf\nHealthCheckInterval=2")

        # n04 has left the cluster, and still holds the model that lists it.
        remaining = lab.write_inventory(["n01", "n02", "n03"], groups={"gone": ["n04"]})
        deploy(lab, "cluster", inventory=remaining)
        done = deploy(lab, "uninstall", inventory=remaining, extra_vars=CONFIRM | {"azure_rdma_hosts": "gone"})
        assert "since n01, n02, n03 may share that home" in done.output
        kept = ["/etc/azure-rdma/slurm.conf", "/usr/local/sbin/azure-rdma-health-check"]
        assert lab.sh("n04", OUR_FILES).stdout.split() == kept
        assert all(f"  {path}, " in done.output for path in kept)
        assert trusts("n01", "n02")

        # n03 is drained by our check, n04 by someone else, and n01 and n02 have a job.
        lab.sh("n03", 'sed -i \'s/"fabric":"tcp"/"fabric":"infiniband"/\' /etc/azure-rdma/cluster.json')
        lab.sh("n01", "scontrol update NodeName=hpc-4 State=DRAIN Reason='new disk'")
        wait_for(lambda: slurm.states(lab)["hpc-3"][1].startswith("azure-rdma: "), "our drain", 30, interval=0.3)
        lab.sh("n01", "salloc --no-shell --nodelist hpc-1,hpc-2 --job-name wrf", user=USER)
        before = lab.sh("n02", OUR_FILES).stdout
        done = lab.playbook("uninstall", extra_vars=CONFIRM)
        assert done.returncode != 0
        assert f"Left as it was: n[01-02]. It is running a job: Slurm job 1 (wrf) of {USER}." in done.output
        assert lab.sh("n02", OUR_FILES).stdout == before
        assert trusts("n01", "n02")
        assert trusts("n02", "n01")
        assert f"{USER}@n03" not in lab.sh("n01", "cat .ssh/authorized_keys", user=USER).stdout

        lab.sh("n01", "scancel 1")
        wait_for(lambda: not lab.sh("n01", "squeue --noheader").stdout, "the job to end", 30, interval=0.3)
        deploy(lab, "uninstall", extra_vars=CONFIRM)
        assert lab.sh("n01", "tail -n +1 .ssh/*", user=USER).stdout == "ssh-ed25519 AAAA laptop\n"
        lab.sh("n01", "scontrol reconfigure; sleep 3")
        assert slurm.states(lab)["hpc-3"] == ("idle", "none")
        assert slurm.states(lab)["hpc-4"] == ("drained", "new disk")
        assert lab.sh("n01", "srun --nodes 3 true && echo ran", user=USER, timeout=60).stdout == "ran\n"

        for host in lab.hosts:
            lab.sh(host, f"sed -i /azure-rdma/d {slurm.CONFIG}")
        deploy(lab, "uninstall", extra_vars=CONFIRM)
        assert [lab.sh(host, f"{OUR_FILES}; find /etc -name '*azure-rdma*'").stdout for host in lab.hosts] == [""] * 4
