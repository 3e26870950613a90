"""Verdicts under real Slurm with pam_slurm_adopt, on light hosts."""

import pytest

from lab import light_hosts
from lab.system import wait_for
from support import slurm
from support.jobs import deploy
from support.validation_lab import STRICT, USER, blames_only, failed, holds, holds_nobody, passed, slow_down, validate

THROUGH_SLURM = {**STRICT, "validate_launcher": "slurm"}


@pytest.fixture(scope="module")
def lab():
    with light_hosts(4, mpi=True, packages=(*slurm.PACKAGES, "libpam-slurm-adopt")) as lab:
        deploy(lab, timeout=300)
        slurm.start(lab, settings="Include /etc/azure-rdma/slurm.conf\nHealthCheckInterval=3")
        for host in lab.hosts:
            lab.sh(host, "echo 'account required pam_slurm_adopt.so' >>/etc/pam.d/sshd")
        yield lab


def await_state(lab, node, state):
    wait_for(lambda: slurm.states(lab)[node][0] == state, f"{node} to be {state}", 60, interval=0.5)
    return slurm.states(lab)[node][1]


def test_nobody_is_held_for_the_refused_ssh(lab):
    result = validate(lab, ready_timeout=None)
    holds_nobody(lab, failed(result, "login-policy", lab.hosts))
    assert "pam_slurm_adopt admits only users who have a job" in result.output
    assert "azure_rdma_validate_launcher: slurm" in result.output
    assert {state for state, _ in slurm.states(lab).values()} == {"idle"}


def test_a_slow_node_is_drained_and_no_job_slips_in_while_it_is_measured_again(lab):
    slow_down(lab, "n03")
    blames_only(failed(validate(lab, **THROUGH_SLURM), "host-slow"), "n03")
    assert await_state(lab, "n03", "drained").startswith("azure-rdma: validation-failed")

    waiting = lab.sh("n01", "sbatch --parsable -w n03 --chdir=/tmp --wrap 'touch /tmp/ran'", user=USER).stdout.strip()
    blames_only(failed(validate(lab, **THROUGH_SLURM), "host-slow"), "n03")
    await_state(lab, "n03", "drained")
    assert lab.sh("n01", f"squeue --noheader --format=%T --job={waiting}").stdout == "PENDING\n"


def test_once_repaired_it_is_validated_through_slurm_and_given_back(lab):
    slow_down(lab)
    lab.sh("n01", "scontrol update NodeName=n02 State=DRAIN Reason='new disk'")
    passed(validate(lab, "--limit", "n03", **THROUGH_SLURM))
    assert holds(lab) == {}
    wait_for(lambda: lab.sh("n03", "ls /tmp/ran", check=False).stdout, "the waiting job", 90, interval=0.5)
    await_state(lab, "n03", "idle")
    assert slurm.states(lab)["n02"] == ("drained", "new disk")
    assert "azure-rdma" not in lab.sh("n01", "scontrol show reservation").stdout
