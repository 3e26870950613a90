"""rdma-run over real verbs, on guests of two CPU models, one of which has another name for its adapter."""

import re
from contextlib import contextmanager

import pytest

from lab import rdma_guests
from support.jobs import PINGPONG, deploy, import_image, rdma_run

pytestmark = pytest.mark.guests

PACKAGES = ("crun", "podman", "slirp4netns", "uidmap")
RENAMED = "mlx5_ib7"
# PingPong sends each of its 20 messages of 64 KiB in both directions.
PAYLOAD = 20 * 65536
ALLREDUCE = ("IMB-MPI1", "Allreduce", "-msglog", "2:20", "-iter", "4", "-npmin", "4")
ORDERS = ("n01,n03,n02,n04", "n02,n04,n01,n03")
LIBRARIES = "/usr/lib/x86_64-linux-gnu"


@pytest.fixture(scope="module")
def lab():
    with rdma_guests(4, mpi=True, packages=PACKAGES, cpus=["max", "Haswell-v4"] * 2) as lab:
        deploy(lab, "drivers")
        deploy(lab)
        # After the deployment, so that no stored name can be right.
        lab.sh("n02", f"rdma dev set $(ls /sys/class/infiniband) name {RENAMED}")
        for host in lab.hosts[:2]:
            import_image(lab, host, "verbs", verbs=True)
        yield lab


@contextmanager
def moved_away(lab, pattern):
    lab.sh("n02", f"mkdir -p /run/away; mv {pattern} /run/away")
    try:
        yield
    finally:
        lab.sh("n02", f"mv /run/away/* {pattern.rpartition('/')[0]}")


def refusal(lab, options, **where):
    done = rdma_run(lab, options, PINGPONG, timeout=180, **where)
    print(done.stderr)
    assert (done.returncode, done.stdout) == (125, "")
    return done.stderr


@pytest.mark.parametrize("options", ["", "--image verbs"], ids=["hosts", "podman"])
def test_the_benchmark_runs_over_rdma_with_counters_as_proof(lab, options):
    done = rdma_run(lab, f"--nodes 2 --prove --env I_MPI_DEBUG=1 {options}", PINGPONG, timeout=240)
    print(done.stderr)
    assert done.returncode == 0, done.stdout
    assert "libfabric provider: verbs;ofi_rxm" in done.stdout
    sent = {device: int(count) for device, count in re.findall(r"n0. (\S+):1 sent (\d+) bytes", done.stderr)}
    assert len(sent) == 2
    assert RENAMED in sent
    assert min(sent.values()) >= PAYLOAD


@pytest.mark.parametrize("hosts", ORDERS)
def test_allreduce_finishes_on_mixed_cpus(lab, hosts):
    done = rdma_run(lab, f"--hosts {hosts} --timeout 120", ALLREDUCE, timeout=180)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^ +1048576 ", done.stdout, re.MULTILINE)


def test_without_one_tuning_file_the_same_allreduce_hangs(lab):
    """Shows that these guests do provoke the fault. Two ranks do not."""

    def hangs(hosts):
        done = rdma_run(
            lab, f"--hosts {hosts} --timeout 60", ("env", "-u", "I_MPI_TUNING_BIN", *ALLREDUCE), timeout=120
        )
        print(hosts, done.returncode, done.stdout[-1500:], done.stderr)
        return "# Benchmarking Allreduce" in done.stdout and done.returncode == 124

    assert any(map(hangs, ORDERS))


def test_each_node_names_its_own_adapter_whatever_the_launcher_has(lab):
    done = rdma_run(lab, "--hosts n02", ["printenv", "NCCL_IB_HCA"], before=". /etc/azure-rdma/env;")
    assert done.stdout == f"={RENAMED}:1\n"


def test_a_job_that_sends_nothing_by_rdma_is_not_proven(lab):
    done = rdma_run(lab, "--nodes 2 --prove", ["true"])
    assert done.returncode == 125
    assert "transport-fallback on n01, n02" in done.stderr


def test_a_setting_that_means_tcp_is_refused(lab):
    assert "FI_PROVIDER=tcp lets MPI run without RDMA" in refusal(lab, "--hosts n01", before="FI_PROVIDER=tcp")


def test_without_the_device_it_refuses(lab):
    with moved_away(lab, "/dev/infiniband/uverbs*"):
        assert re.search(
            "verbs-unavailable on n02: .*/dev/infiniband/uverbs", refusal(lab, "--hosts n02 --image verbs")
        )


def test_without_the_verbs_library_it_refuses(lab):
    with moved_away(lab, f"{LIBRARIES}/libibverbs.so*"):
        assert re.search("library-missing on n02: .*libibverbs.so.1", refusal(lab, "--nodes 2"))


def test_without_enough_memlock_it_refuses(lab):
    assert "memlock-limited on n01: Locked memory is limited to 64 KiB" in refusal(
        lab, "--nodes 2", before="ulimit -l 64;"
    )


def test_an_image_without_verbs_libraries_is_refused_unless_the_job_needs_none(lab):
    import_image(lab, "n01", "bare", verbs=False)
    told = refusal(lab, "--hosts n01 --image bare")
    assert "bare lacks libibverbs.so.1, librdmacm.so.1, librxe-rdmav.so" in told
    assert "apt-get install libibverbs1 librdmacm1 ibverbs-providers" in told
    done = rdma_run(lab, "--hosts n01 --image bare --no-rdma", ["ls", "/dev"], timeout=120)
    assert "null" in done.stdout
    assert "infiniband" not in done.stdout


def test_a_running_slurmd_gets_unlimited_memlock_without_a_restart(lab):
    """The daemon is a stand-in, since Slurm itself runs on the light hosts, whose limit cannot be raised."""
    lab.sh("n01", "cp /bin/sleep /root/slurmd; systemd-run -u stand-in -p LimitMEMLOCK=64K /root/slurmd 900")
    look = "prlimit --memlock --noheadings --output HARD --pid $(systemctl show --value -p MainPID stand-in)"
    assert lab.sh("n01", look).stdout.strip() == "65536"
    deploy(lab)
    assert lab.sh("n01", look).stdout.strip() == "unlimited"


def test_a_link_that_is_down_is_refused(lab):
    lab.sh("n02", "ip link set eth1 down")
    assert f"port-down on n02: Port {RENAMED}:1 is DOWN" in refusal(lab, "--nodes 2")
