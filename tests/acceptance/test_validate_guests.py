"""validate over real verbs. The guests are set up by hand, which is quicker than `site` and needs no trust in it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import rdma_guests
from support.validation_lab import USER, blames_only, changed, failed, leftovers, validate

pytestmark = pytest.mark.guests

SLOW = {"launch_timeout": 35, "ready_timeout": 60, "timeout": 420}
HWLOC = "/usr/lib/x86_64-linux-gnu/libhwloc.so.15"
LIMITS = "/etc/security/limits.d/rdma.conf"
UNLIMITED = f"echo '* - memlock unlimited' >{LIMITS}"


@pytest.fixture(scope="module")
def lab():
    with rdma_guests(3, rails=2, mpi=True, packages=["rdmacm-utils"]) as lab:
        key = lab.folder / "job-key"
        lab.run(["ssh-keygen", "-qN", "", "-t", "ed25519", "-f", key], check=True)
        names = "".join(f"{lab.address(host)} {host}\n" for host in lab.hosts)
        set_up = f"""
            set -e; modprobe -a rdma_rxe rdma_ucm; {UNLIMITED}
            rdma link add rxe0 type rxe netdev eth1
            printf '127.0.0.1 localhost\n{names}' >/etc/hosts
            useradd -m -p '*' {USER}; cd ~{USER}; mkdir -m 700 .ssh; umask 077
            echo '{key.read_text()}' >.ssh/id_ed25519
            echo '{key.with_suffix(".pub").read_text()}' >.ssh/authorized_keys
            ssh-keyscan -T 60 -t ed25519 {" ".join(lab.hosts)} >.ssh/known_hosts; chown -R {USER} .ssh
        """
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda host: lab.sh(host, set_up), lab.hosts))
        yield lab


@pytest.fixture(scope="module")
def second_rail(lab):
    lab.heal()
    for host in lab.hosts:
        lab.sh(host, "rdma link add rxe1 type rxe netdev eth2")


def test_link_down_libhwloc_missing_and_little_locked_memory_are_each_named(lab):
    with (
        changed(lab, "n01", "ip link set eth1 down", "ip link set eth1 up"),
        changed(lab, "n02", f"mv {HWLOC} /root; ldconfig -X", f"mv /root/libhwloc.so.15 {HWLOC}; ldconfig"),
        changed(lab, "n03", f"echo '* - memlock 64' >{LIMITS}", UNLIMITED),
    ):
        result = validate(lab, **SLOW)
    for code, host in (("port-down", "n01"), ("library-missing", "n02"), ("memlock-limited", "n03")):
        failed(result, code, [host])
    assert "libhwloc.so.15" in result.output
    assert "64 KiB" in result.output


def test_mpi_forced_onto_tcp_fails_while_other_rdma_traffic_flows(lab):
    def packets(host):
        return int(lab.sh(host, "cat /sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts").stdout)

    job = "(setsid sh -c '{}' & echo $! >/tmp/job) >/dev/null 2>&1; sleep 2"
    rping, end = f"rping -a {lab.fabric_address('n02')} -S 60000", "kill -KILL -- -$(cat /tmp/job) || true"
    # In bursts, or the emulated guests would have no time for anything else.
    bursts = f"{rping} -c & while kill -CONT $!; do sleep 0.3; kill -STOP $!; sleep 2; done"
    with changed(lab, "n02", job.format(f"{rping} -s"), end), changed(lab, "n01", job.format(bursts), end):
        before = packets("n01")
        forced = {"I_MPI_WAIT_MODE": 1, "FI_PROVIDER": "tcp"}
        two = lab.write_inventory(hosts=["n01", "n02"])
        result = validate(lab, inventory=two, mpi_env=forced, validate_busy=True, **SLOW | {"launch_timeout": 90})
        sent = (packets("n01") - before) * 1024
    assert failed(result, "transport-fallback")["provider"].startswith("tcp")
    assert sent > 20 * 65536, "the other traffic should exceed the benchmark's payload"


def test_a_node_whose_fabric_path_is_cut_is_named(lab):
    lab.cut_fabric("n02")
    report = failed(validate(lab, **SLOW), "host-cut-off", ["n02"])
    blames_only(report, "n02")
    assert report["provider"] == "verbs;ofi_rxm"
    assert not leftovers(lab)


@pytest.mark.usefixtures("second_rail")
def test_counters_fail_a_run_that_names_the_right_provider_but_uses_another_port(lab):
    two, other = lab.write_inventory(hosts=["n01", "n02"]), {"I_MPI_WAIT_MODE": 1, "FI_VERBS_IFACE": "eth2"}
    report = failed(validate(lab, inventory=two, mpi_env=other, **SLOW), "transport-fallback", ["n01", "n02"])
    assert report["provider"] == "verbs;ofi_rxm"
    assert all(port["sent_bytes"] < port["payload_bytes"] for port in report["counters"])


@pytest.mark.usefixtures("second_rail")
def test_the_bad_rail_of_a_node_is_named_and_every_other_port_is_proven(lab):
    lab.cut_fabric("n03", rail=1)
    report = failed(validate(lab, **SLOW), "host-cut-off", ["n03"])
    blames_only(report, "n03")
    assert "rxe1:1" in report["findings"][0]["cause"]
    proven = {(c["host"], c["port"]) for c in report["counters"] if c["sent_bytes"] >= c["payload_bytes"] > 0}
    assert proven == {(host, f"rxe{rail}:1") for host in lab.hosts for rail in (0, 1)} - {("n03", "rxe1:1")}
