"""Verdicts on sites with rules of their own, on light hosts. No rule may cost a node its standing."""

import time

import pytest

from lab import PlaybookResult, light_hosts
from lab.system import wait_for
from plugins.modules import mpi_benchmark
from support.jobs import deploy
from support.last_release import last_release
from support.validation_lab import (
    STRICT,
    USER,
    blames_only,
    changed,
    failed,
    holds,
    holds_nobody,
    job_hosts,
    leftovers,
    passed,
    slow_down,
    stalled_run,
    statuses,
    validate,
)

SCRATCH = "/tmp /var/tmp /dev/shm"
RULE = "/etc/ssh/sshd_config.d/site.conf"
RELOAD = "kill -HUP $(cat /run/sshd.pid); sleep 0.5"


@pytest.fixture(scope="module")
def deployed():
    with light_hosts(4, mpi=True) as lab:
        # All come from one image that was not generalised.
        for host in lab.hosts:
            lab.sh(host, "echo 0123456789abcdef0123456789abcdef >/etc/machine-id")
        deploy(lab, timeout=300)
        passed(validate(lab))
        yield lab


@pytest.fixture
def lab(deployed):
    yield deployed
    deployed.heal()
    assert not leftovers(deployed)


def test_clones_with_one_machine_id_each_have_their_own_standing(lab):
    slow_down(lab, "n03")
    blames_only(failed(validate(lab, **STRICT), "host-slow"), "n03")
    passed(validate(lab, "--limit", "n02"))
    assert job_hosts(lab) == ["n01", "n02", "n04"]
    slow_down(lab)
    passed(validate(lab, "--limit", "n03", **STRICT))


def test_a_cut_path_keeps_its_ends_out_of_one_job(lab):
    lab.cut("n03", "n04")
    failed(validate(lab, launch_timeout=6), "path-cut")
    assert (holds(lab), job_hosts(lab)) == ({"n03 n04": ["path-cut"]}, ["n01", "n02", "n03"])
    assert job_hosts(lab, "--hosts n02,n04") == ["n02", "n04"]
    lab.heal()
    passed(validate(lab, "--limit", "n04"))
    assert holds(lab) == {}


def test_an_admins_hold_reaches_jobs_until_release(lab):
    reason = {"azure_rdma_reason": "new $(fan)"}
    deploy(lab, "quarantine", "--limit", "n02", "--check", extra_vars=reason)
    assert holds(lab) == {}
    deploy(lab, "quarantine", "--limit", "n02", extra_vars=reason)
    assert not any(deploy(lab, "quarantine", "--limit", "n02", extra_vars=reason).changed.values())
    assert job_hosts(lab) == ["n01", "n03", "n04"]
    deploy(lab, "release", "--limit", "n02")
    assert job_hosts(lab) == lab.hosts


def test_noexec_on_every_scratch_folder_is_worked_with(lab):
    for host in lab.hosts:
        lab.sh(host, f"for folder in {SCRATCH}; do mount -t tmpfs -o noexec none $folder; done")
    try:
        assert "sweep" in [each["purpose"] for each in passed(validate(lab, validate_depth="all_pairs"))["launches"]]
        assert job_hosts(lab) == lab.hosts
        assert "azure-rdma" not in lab.sh("n02", f"ls -A ~{USER} {SCRATCH}").stdout
    finally:
        for host in lab.hosts:
            lab.sh(host, f"umount --lazy {SCRATCH}")


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("AllowUsers root", f"`AllowUsers {USER}`"),
        (f"Match User {USER}\nAuthorizedKeysFile /etc/ssh/keys/%u", "`AuthorizedKeysFile .ssh/authorized_keys`"),
    ],
    ids=["AllowUsers", "AuthorizedKeysFile"],
)
def test_a_rule_of_sshd_is_named_with_its_remedy(lab, line, remedy):
    with changed(lab, "n03", f"echo '{line}' >{RULE}; {RELOAD}", f"rm {RULE}; {RELOAD}"):
        result = validate(lab)
    holds_nobody(lab, failed(result, "login-policy", ["n03"]))
    assert remedy in result.output


def test_sshd_on_another_port_is_named_until_cluster_has_told_the_nodes(lab):
    moved = lab.write_inventory(host_vars={"n03": {"ansible_port": 2222}})
    with changed(lab, "n03", f"echo Port 2222 >{RULE}; {RELOAD}", f"rm {RULE}; {RELOAD}"):
        holds_nobody(lab, failed(validate(lab, inventory=moved), "login-policy", ["n03"]))
        deploy(lab, "cluster", inventory=moved)
        passed(validate(lab, inventory=moved))
        assert job_hosts(lab) == lab.hosts
    deploy(lab, "cluster")


def test_a_login_that_hangs_is_named_and_its_shell_is_ended(lab):
    rc = f"~{USER}/.bashrc"
    with changed(lab, "n03", f"sed -i '1i sleep 4321' {rc}", f"sed -i 1d {rc}"):
        holds_nobody(lab, failed(validate(lab, timeout=240), "login-hangs", ["n03"]))
    assert not lab.sh("n03", f"pgrep -u {USER} -f 'sleep 4321'", check=False).stdout


def test_a_controller_that_stands_still_in_mid_run_still_gets_its_verdict(lab):
    with stalled_run(lab, "n03", launch_timeout=600) as (run, pid):
        # Ansible's workers have sessions of their own.
        workers = [pid, *lab.run(["pgrep", "-P", pid]).stdout.split()]
        lab.run(["kill", "-STOP", *workers], check=True)
        wait_for(lambda: not leftovers(lab), "the engine to give up", 120, interval=1)
        lab.heal()
        time.sleep(1)
        lab.run(["kill", "-CONT", *workers], check=True)
        output = run.communicate(timeout=120)[0]
    passed(PlaybookResult(run.returncode, output, 0, lab.output_dir))
    assert "heard nothing from this controller" in output


def test_the_modules_own_example_gives_a_verdict_with_a_head_node_first(lab):
    play = lab.folder / "example.yml"
    tasks = "".join(f"    {line}\n" for line in mpi_benchmark.EXAMPLES.splitlines())
    play.write_text(f"- hosts: azure_rdma\n  gather_facts: false\n  tasks:\n{tasks}")
    inventory = lab.write_inventory(host_vars={"n01": {"azure_rdma_has_adapter": False}})
    lenient = {"azure_rdma_limits": {"tolerance": 0.6, "latency_factor": 1000}}
    report = passed(lab.playbook(play, inventory=inventory, extra_vars=lenient))
    assert (list(statuses(report)), report["launcher"]["host"]) == (["n02", "n03", "n04"], "n01")


def test_a_node_that_the_first_release_stored_as_slow_stays_out(lab, tmp_path):
    released = last_release(tmp_path)
    for host in lab.hosts:
        lab.replace(host)
    deploy(lab, env=released, timeout=300)
    slow_down(lab, "n04")
    blames_only(failed(validate(lab, env=released, **STRICT), "host-slow"), "n04")
    program = lab.sh("n01", "cksum /usr/local/bin/rdma-run").stdout

    def is_still_out():
        passed(validate(lab, "--limit", "n02"))
        assert statuses(failed(validate(lab, **STRICT | {"message_sizes": [8]}), "node-held"))["n04"] == "slow"
        assert "n04: failed validation as slow" in lab.sh("n01", "rdma-run -- true", user=USER).stderr
        assert job_hosts(lab) == ["n01", "n02", "n03"]

    is_still_out()
    assert holds(lab) == {"n04": ["validation-failed"]}
    assert lab.sh("n01", "cksum /usr/local/bin/rdma-run").stdout == program
    deploy(lab, timeout=300)
    assert lab.sh("n01", "cksum /usr/local/bin/rdma-run").stdout != program
    is_still_out()
    slow_down(lab)
    passed(validate(lab, **STRICT))
    assert job_hosts(lab) == lab.hosts
