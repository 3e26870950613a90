"""validate under Open MPI, through Slurm and inside an image, on light hosts."""

import hashlib
import shutil
import tarfile

import pytest

from lab import light_hosts
from lab.cache import cache_dir
from lab.system import wait_for
from plugins.plugin_utils._validation import imb_source
from support import CHECKOUT, slurm
from support.jobs import PODMAN, PODMAN_WITHOUT_SYSTEMD, deploy, import_image
from support.validation_lab import USER, blames_only, failed, leftovers, passed, statuses, validate

PACKAGES = (*slurm.PACKAGES, *PODMAN, "g++", "libopenmpi-dev", "make", "openmpi-bin")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    bridge = tmp_path_factory.mktemp("bridge")
    bridge.chmod(0o777)
    with light_hosts(3, mpi=True, packages=PACKAGES, mounts={"/srv/bridge": bridge}) as lab:
        deploy(lab, timeout=120)
        yield lab


@pytest.fixture
def stand_in(tmp_path):
    """Options for a copy of the collection whose pinned source is a stand-in: see support/imb_stand_in."""
    archive = tmp_path / imb_source.FILENAME
    with tarfile.open(archive, "w:gz") as packed:
        packed.add(CHECKOUT / "tests/support/imb_stand_in", "mpi-benchmarks")
    for wheel in (cache_dir() / "wheels").glob("mpi4py*"):
        shutil.copy(wheel, tmp_path)
    copy = tmp_path / "ansible_collections/hpcops/azure_rdma"
    for folder in ("meta", "playbooks", "plugins", "roles"):
        shutil.copytree(CHECKOUT / folder, copy / folder)
    pinned = copy / "plugins/plugin_utils/_validation/imb_source.py"
    pinned.write_text(pinned.read_text().replace(imb_source.SHA256, hashlib.sha256(archive.read_bytes()).hexdigest()))
    return {
        "env": {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path)},
        "mpi": "openmpi",
        "mpi_source": tmp_path,
        "mpi_env": {"OMPI_MCA_mpi_yield_when_idle": 1},
    }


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
    blames_only(report, "n03")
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
