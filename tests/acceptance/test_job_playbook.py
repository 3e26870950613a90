"""The job playbook on light hosts, through the real rdma-run, Intel MPI and Slurm. The fabric is TCP."""

import json
import re
import shlex

import pytest
import yaml

from lab import light_hosts
from lab.system import wait_for
from support import CHECKOUT, slurm
from support.jobs import PODMAN, PODMAN_WITHOUT_SYSTEMD, import_image
from support.manifests import AWKWARD, pods

EXAMPLES = CHECKOUT / "examples/jobs"
VALUES = {f"VALUE_{index}": text for index, text in enumerate(AWKWARD)}
REPORT = "import json, os, sys; json.dump([sys.argv[1:], dict(os.environ)], open('/tmp/report', 'w')); sys.exit(3)"


@pytest.fixture(scope="module")
def lab():
    with light_hosts(4, mpi=True, login="admin", packages=(*slurm.PACKAGES, *PODMAN)) as lab:
        head = {"n01": {"azure_rdma_has_adapter": False}}
        lab.inventory = lab.write_inventory(host_vars=head, groups={"late": ["n03", "n04"]})
        prepared = lab.playbook("runtime", timeout=120)
        assert prepared.returncode == 0, prepared.output
        slurm.start(lab, nodes=lab.hosts[1:])
        yield lab


def job(lab, target, file, *args, env=None, **variables):
    if isinstance(file, dict):
        (lab.folder / "job.yml").write_text(yaml.safe_dump(file))
        file = lab.folder / "job.yml"
    variables |= {"azure_rdma_job_file": file, "azure_rdma_job_target": target}
    return lab.playbook("job", *args, extra_vars=variables, env=env, timeout=60)


@pytest.mark.parametrize("target", ["mpirun", "slurm"])
def test_the_example_benchmark_runs(lab, target):
    result = job(lab, target, EXAMPLES / "imb.yml", env={"ANSIBLE_PIPELINING": "false"})
    assert result.returncode == 0, result.output
    assert "All processes entering MPI_Finalize" in (result.output_dir / f"jobs/imb/{target}.log").read_text()
    assert "uses TCP and no RDMA" in result.output


@pytest.mark.parametrize("target", ["mpirun", "slurm"])
def test_a_groups_job_gets_its_master_its_text_and_its_exit_status(lab, target):
    command = ["sh", "-c", 'python3 -c "$0" "$@"; status=$?; sleep 1; exit $status', REPORT, *AWKWARD]
    file = {"name": "text", "command": command, "nodes": 2, "groups": ["late"], "env": VALUES | {"TOKEN": "hunter2"}}
    result = job(lab, target, file, "-vvv", "--diff")
    assert result.returncode != 0
    assert "ended with exit status 3" in result.output, result.output[-3000:]
    assert "hunter2" not in result.output
    for host in ("n03", "n04"):
        arguments, environment = json.loads(lab.sh(host, "cat /tmp/report; rm /tmp/report").stdout)
        assert arguments == list(AWKWARD)
        assert VALUES.items() <= environment.items()
        assert environment["MASTER_ADDR"] in ("n03", lab.address("n03"))
        assert (environment["USER"], "SLURM_JOB_ID" in environment) == ("rdmajob", target == "slurm")


@pytest.fixture(scope="module")
def image(lab):
    for host in lab.hosts[1:]:
        lab.sh(host, PODMAN_WITHOUT_SYSTEMD)
        import_image(lab, host, "localhost/small", verbs=False)
    return "localhost/small"


@pytest.mark.parametrize("target", ["mpirun", "slurm"])
def test_the_example_benchmark_runs_in_an_image(lab, image, target):
    result = job(lab, target, yaml.safe_load((EXAMPLES / "imb-container.yml").read_text()) | {"image": image})
    assert result.returncode == 0, result.output
    log = (result.output_dir / f"jobs/imb/{target}.log").read_text()
    assert re.search(r"#processes = 2\b.*All processes entering MPI_Finalize", log, re.DOTALL)


@pytest.mark.parametrize(("target", "statuses"), [("rdma-run", {42}), ("step", {42, 143})])
def test_a_container_job_that_fails_on_a_signal_under_slurm_is_no_success(lab, image, target, statuses):
    step = "scancel --signal=TERM $(squeue --steps --noheader --format=%i | sort --version-sort | tail -n 1)"
    script = f"""
        : >out; rdma-run --image {image} -- sh -c 'trap "exit 42" TERM; echo up; while :; do sleep 0.1; done' >out &
        job=$!; until [ $(grep -c up out) = 2 ]; do sleep 0.2; done
        {step if target == "step" else "kill $job"}; wait $job
    """
    done = lab.sh("n01", f"salloc --nodes=2 bash -c {shlex.quote(script)}", user="rdmajob", check=False, timeout=60)
    assert done.returncode in statuses, done.stderr


def test_sbatch_takes_the_written_script(lab):
    assert job(lab, "slurm", {"name": "batch", "command": "touch /tmp/batch", "nodes": 3}).returncode == 0
    script = (lab.output_dir / "jobs/batch/slurm.sh").read_text()
    lab.sh("n04", "rm /tmp/batch")
    lab.sh("n01", f"sbatch --wait <<'END'\n{script}END", user="rdmajob", timeout=40)
    lab.sh("n04", "test -e /tmp/batch")


def test_a_manifest_is_written_once_and_withdrawn_when_refused(lab):
    example, path = EXAMPLES / "imb-container.yml", lab.output_dir / "jobs/imb/mpijob.yaml"
    assert job(lab, "mpijob", example, "--check").returncode == 0
    assert not path.exists()
    assert job(lab, "mpijob", example).returncode == 0
    assert pods(path.read_text())[1]["containers"][0]["image"] == "registry.example.com/imb:latest"
    assert sum(job(lab, "mpijob", example).changed.values()) == 0
    refused = job(lab, "mpijob", example, azure_rdma_enabled=False)
    assert (refused.returncode, path.exists()) == (2, False)
    assert "the cluster switch is off" in refused.output


def test_a_limit_keeps_the_job_off_other_hosts(lab):
    result = job(lab, "mpirun", {"name": "limited", "command": "hostname", "nodes": 1}, "--limit", "n04")
    assert result.returncode == 0, result.output
    assert (result.output_dir / "jobs/limited/mpirun.log").read_text().splitlines()[0] == "n04"


def test_slurm_takes_the_rendered_node_lines(lab):
    """Last, as it restarts Slurm. Without config_overrides, a line that overstates its node drains it."""
    lab.sh("n01", "scontrol shutdown")
    lines = (lab.output_dir / "slurm-nodes.conf").read_text()
    for host in lab.hosts:
        lab.sh(host, "while pidof slurmd slurmctld; do sleep 0.2; done", timeout=20)
        lab.sh(host, f"sed -i '/^NodeName/d; /config_overrides/d; /^PartitionName/d' {slurm.CONFIG}")
        lab.sh(host, f"cat >>{slurm.CONFIG} <<'END'\n{lines}PartitionName=all Nodes=ALL Default=YES\nEND")
        lab.sh(host, "slurmctld -c" if host == "n01" else "slurmd")
    wait_for(lambda: [state for state, _ in slurm.states(lab).values()] == ["idle"] * 3, "idle nodes", 20, interval=0.3)
    assert lab.sh("n01", "srun --nodes=3 --constraint=rdma true", user="rdmajob", timeout=20).returncode == 0
