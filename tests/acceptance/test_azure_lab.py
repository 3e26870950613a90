"""The default InfiniBand path on Debian 13: provider mlx on UCX, two rails, and an Ethernet adapter to ignore.

The first test has a lab of its own. The others share two guests, and the last leaves their firewalls on.
"""

import json
import re

import pytest

from lab import azure_guests
from lab.azure import MPI_ENV
from support import open_mpi
from support.jobs import PINGPONG, deploy, rdma_run
from support.validation_lab import blames_only, failed, holds, leftovers, passed, statuses, validate

pytestmark = pytest.mark.guests

IMAGE = {"release": "trixie", "packages": ("firewalld", *open_mpi.PACKAGES)}
RAILS = ("mlx5_ib0:1", "mlx5_ib1:1")
PAYLOAD = 20 * 65536
# None leaves a setting to the lab's inventory.
AS_INVENTORY = {"launch_timeout": None, "ready_timeout": None, "limits": None, "timeout": 900}
# Each of two ranks sends the other a megabyte, to the address that it is given.
OVER_TCP = """
import os, socket, sys, time
address, data = (sys.argv[1], 7000), bytes(1 << 20)
if os.environ["RANK"] == "0":
    link = socket.create_server(address).accept()[0]
    link.recv(len(data), socket.MSG_WAITALL)
    link.sendall(data)
else:
    while (link := socket.socket()).connect_ex(address):
        time.sleep(0.2)
    link.sendall(data)
    print("received", len(link.recv(len(data), socket.MSG_WAITALL)))
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    bridge = tmp_path_factory.mktemp("bridge")
    bridge.chmod(0o777)
    with azure_guests(**IMAGE, mounts={open_mpi.BRIDGE: bridge}) as lab:
        yield lab


@pytest.fixture(scope="module")
def first_report(lab):
    return deploy(lab, "site").report()


@pytest.fixture
def cluster(lab, first_report):
    """The lab after `site`."""
    return lab


def proven_ports(report):
    return {(c["host"], c["port"]) for c in report["counters"] if c["sent_bytes"] >= c["payload_bytes"] > 0}


def all_ports(lab):
    return {(host, port) for host in lab.hosts for port in RAILS}


def sent_by_host(done):
    sent = {}
    for host, port, count in re.findall(r"(n0\d) (\S+) sent (\d+) bytes", done.stderr):
        sent.setdefault(host, {})[port] = int(count)
    return sent


def nobody_is_held(lab):
    return not any(holds(lab, on=host) for host in lab.hosts)


def test_a_cut_rail_is_named_with_its_port_on_a_guest_that_has_rebooted():
    """With two guests, nothing tells at which end a rail is cut."""
    with azure_guests(3, **IMAGE) as lab:
        lab.reboot("n03")
        deploy(lab)
        lab.cut_fabric("n03", rail=1)
        report = failed(validate(lab, **AS_INVENTORY | {"launch_timeout": 40}), "host-cut-off", ["n03"])
        assert holds(lab) == {"n03": ["host-cut-off"]}
        assert not leftovers(lab)
    blames_only(report, "n03")
    (cause,) = (finding["cause"] for finding in report["findings"] if finding["code"] == "host-cut-off")
    assert "mlx5_ib1:1" in cause
    assert proven_ports(report) == all_ports(lab) - {("n03", "mlx5_ib1:1")}


def test_site_proves_both_rails_with_mlx(lab, first_report):
    assert (first_report["verdict"], first_report["fabric"], first_report["provider"]) == ("pass", "infiniband", "mlx")
    assert proven_ports(first_report) == all_ports(lab)


def test_prove_passes_a_job_over_rdma(cluster):
    done = rdma_run(cluster, "--nodes 2 --prove --env I_MPI_DEBUG=1", PINGPONG, timeout=240)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "libfabric provider: mlx" in done.stdout
    sent = sent_by_host(done)
    assert {host: tuple(ports) for host, ports in sent.items()} == {"n01": RAILS, "n02": RAILS}
    assert all(sum(ports.values()) >= PAYLOAD for ports in sent.values())


def test_prove_fails_a_job_that_uses_tcp_on_a_rail(cluster):
    command = ["python3", "-c", OVER_TCP, cluster.fabric_address("n01")]
    done = rdma_run(cluster, "--hosts n01,n02 --prove --timeout 120", command, timeout=240)
    assert done.stdout == f"received {1 << 20}\n", done.stderr
    assert done.returncode == 125
    assert "transport-fallback on n01, n02" in done.stderr


def test_mpi_forced_onto_tcp_fails(cluster):
    forced = MPI_ENV | {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "eth1"}
    report = failed(validate(cluster, mpi_env=forced, **AS_INVENTORY), "transport-fallback")
    assert "UCX_TLS=tcp,self" in json.dumps(report["findings"])
    assert "healthy" not in statuses(report).values()
    assert nobody_is_held(cluster)


def test_open_mpi_5_passes_over_ucx(cluster, tmp_path):
    assert "(Open MPI) 5." in cluster.sh("n01", "mpirun.openmpi --version").stdout
    report = passed(validate(cluster, **open_mpi.stand_in_options(tmp_path, **MPI_ENV), **AS_INVENTORY))
    assert (report["provider"], report["benchmark"]["mpi"].split()[0]) == ("ucx", "openmpi")
    assert proven_ports(report) == all_ports(cluster)
    assert nobody_is_held(cluster)
    assert not leftovers(cluster)


def test_firewalld_is_named_holds_nobody_and_is_opened_with_consent(cluster):
    for host in cluster.hosts:
        cluster.sh(host, "systemctl start firewalld")

    report = failed(cluster.playbook("site"), "firewall-blocks")
    assert report["culprits"]["hosts"] == []
    assert statuses(report) == dict.fromkeys(cluster.hosts, "untested")
    assert nobody_is_held(cluster)

    findings = cluster.playbook("health").report("health.json")["findings"]
    assert {finding["severity"] for finding in findings if finding["code"] == "firewall-closed"} == {"warning"}

    consent = {"azure_rdma_open_firewall": True}
    assert proven_ports(passed(cluster.playbook("site", extra_vars=consent))) == all_ports(cluster)
    again = cluster.playbook("site", extra_vars=consent)
    passed(again)
    assert not any(again.changed[host] for host in cluster.hosts), again.output
