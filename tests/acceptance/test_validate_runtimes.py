"""validate under Open MPI, through Slurm and inside an image, on light hosts."""

import pytest

from lab import light_hosts
from lab.system import wait_for
from support import open_mpi, slurm
from support.jobs import PODMAN, PODMAN_WITHOUT_SYSTEMD, deploy, import_image
from support.validation_lab import USER, failed, leftovers, passed, statuses, validate

PACKAGES = (*slurm.PACKAGES, *PODMAN, *open_mpi.PACKAGES)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    bridge = tmp_path_factory.mktemp("bridge")
    bridge.chmod(0o777)
    with light_hosts(3, mpi=True, packages=PACKAGES, mounts={open_mpi.BRIDGE: bridge}) as lab:
        deploy(lab, timeout=120)
        yield lab


@pytest.fixture
def stand_in(tmp_path):
    return open_mpi.stand_in_options(tmp_path)


def test_open_mpi_builds_the_benchmark_and_sweeps(lab, stand_in):
    report = passed(validate(lab, validate_depth="all_pairs", **stand_in))
    assert (report["provider"], report["benchmark"]["mpi"].split()[0]) == ("ob1", "openmpi")
    assert "sweep" in [launch["purpose"] for launch in report["launches"]]
    assert not leftovers(lab)


def test_open_mpi_names_a_cut_path_and_leaves_nothing(lab, stand_in):
    lab.cut("n02", "n03")
    try:
        report = failed(validate(lab, launch_timeout=4, **stand_in), "path-cut")
    finally:
        lab.heal()
    assert report["culprits"] == {"hosts": [], "pairs": [["n02", "n03"]]}
    assert not leftovers(lab)


def test_inside_an_image_which_one_node_lacks(lab):
    for host in lab.hosts:
        lab.sh(host, PODMAN_WITHOUT_SYSTEMD)
    for host in lab.hosts[:2]:
        import_image(lab, host, "localhost/small", verbs=False)
    report = failed(validate(lab, validate_image="localhost/small", launch_timeout=30), "image-unusable", ["n03"])
    assert statuses(report) == {"n01": "healthy", "n02": "healthy", "n03": "untested"}
    assert "# IMB-MPI1 PingPong" in (lab.output_dir / report["launches"][0]["log"]).read_text()
    assert not any(lab.sh(host, "podman ps --all --quiet", user=USER).stdout for host in lab.hosts)


def test_through_slurm_it_needs_no_ssh_and_stays_off_a_drained_node(lab):
    slurm.start(lab, names={host: f"hpc-{host[-1]}" for host in lab.hosts})
    for host in lab.hosts:
        lab.stop_sshd(host)
    report = passed(validate(lab, validate_launcher="slurm", validate_depth="all_pairs"))
    assert report["launcher"]["method"] == "slurm"
    wait_for(lambda: {state for state, _ in slurm.states(lab).values()} == {"idle"}, "the release", 20, interval=0.3)

    lab.sh("n01", "scontrol update nodename=hpc-1 state=drain reason=test")
    report = failed(validate(lab, validate_launcher="slurm"), "node-unallocated", ["n01"])
    assert statuses(report) == {"n01": "untested", "n02": "healthy", "n03": "healthy"}
    assert not leftovers(lab)
