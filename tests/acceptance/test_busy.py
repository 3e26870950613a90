"""The busy test under real Slurm, whose names differ from the hosts' own, and job accounts on a hardened image."""

import pytest

from lab import light_hosts
from lab.system import wait_for
from support import slurm
from support.jobs import USER, deploy

NAMES = {"n01": "hpc-1", "n02": "hpc-2", "n03": "hpc-3"}
SECRET = {"azure_rdma_mpi_env": {"I_MPI_WAIT_MODE": "1", "HF_TOKEN": "s3cret"}}


@pytest.fixture(scope="module", params=["bookworm", "trixie"])
def lab(request):
    with light_hosts(3, mpi=True, packages=slurm.PACKAGES, release=request.param) as lab:
        for host in lab.hosts:
            lab.sh(host, "useradd --uid 2000 --create-home --gid users ann")
            lab.sh(host, "sed -i 's/^PASS_MAX_DAYS.*/PASS_MAX_DAYS 365/' /etc/login.defs && useradd -D --inactive 30")
        deploy(lab, extra_vars=SECRET)
        slurm.start(lab, names=NAMES)
        yield lab


def busy_nodes(report):
    return {host: one["cause"] for one in report["findings"] if one["code"] == "node-busy" for host in one["hosts"]}


def await_states(lab, *states):
    wait_for(lambda: [state for state, _ in slurm.states(lab).values()] == list(states), f"{states}", 30, interval=0.3)


def test_every_node_of_an_allocation_is_busy_though_only_the_first_has_a_process(lab):
    job = lab.sh("n01", "sbatch --parsable --exclusive -N3 --wrap 'sleep 100'", user="ann").stdout.strip()
    try:
        await_states(lab, "allocated", "allocated", "allocated")
        assert lab.sh("n03", "pgrep -u ann", check=False).stdout == ""
        report = lab.playbook("validate").report()
    finally:
        lab.sh("n01", f"scancel {job}")
    assert busy_nodes(report) == dict.fromkeys(lab.hosts, f"It is running a job: Slurm job {job} (wrap) of ann.")
    assert report["launches"] == []
    await_states(lab, "idle", "idle", "idle")


def test_a_drained_node_and_our_own_allocation_are_idle_until_slurm_cannot_be_asked(lab):
    def jobs():
        options = f"job_users={USER} imds_url=http://127.0.0.1:9 full=false"
        done = lab.run(["ansible", "n02,n03", "-m", "hpcops.azure_rdma.rdma_facts", "-a", options], check=True)
        return done.stdout

    # Without -N, slurmd finds its name by the host's.
    lab.sh("n03", "kill $(pgrep -xo slurmd); while pgrep -x slurmd; do sleep 0.1; done; slurmd")
    lab.sh("n01", "scontrol update NodeName=hpc-2 State=DRAIN Reason='new disk'")
    lab.sh("n01", "salloc --no-shell --nodelist hpc-3 --job-name azure-rdma-validate", user=USER)
    assert jobs().count('"jobs": []') == 2
    lab.sh("n01", "salloc --no-shell --nodelist hpc-3 --job-name shell", user="ann")
    assert jobs().count('"name": "shell"') == 1
    lab.sh("n01", "scancel --partition all; kill -STOP $(pgrep -xo slurmctld)")
    try:
        assert jobs().count('"doubt": "`') == 2
    finally:
        lab.sh("n01", "kill -CONT $(pgrep -xo slurmctld)")


def test_the_job_account_still_logs_in_after_the_images_password_age(lab):
    lab.sh("n02", f"chage --lastday $(date -d '400 days ago' +%F) {USER}")
    assert lab.sh("n01", "ssh n02 hostname", user=USER, check=False).stdout == "n02\n"


def test_others_in_the_job_accounts_group_cannot_read_its_private_variables(lab):
    lab.sh("n01", f"usermod --gid {USER} ann")
    show = '. /etc/azure-rdma/env; echo "$HF_TOKEN"'
    assert [lab.sh("n01", show, user=user).stdout for user in (USER, "root", "ann")] == ["s3cret\n", "s3cret\n", "\n"]
