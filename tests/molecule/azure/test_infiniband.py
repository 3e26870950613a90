"""What `site` must prove on guests that look like InfiniBand nodes."""

import json

import pytest

from lab import attach

RAILS = ("mlx5_ib0:1", "mlx5_ib1:1")


@pytest.fixture(scope="module")
def lab():
    return attach()


@pytest.fixture(scope="module")
def report(lab):
    return json.loads((lab.folder / "molecule/report.json").read_text())


def test_every_node_passed_on_the_default_fabric_and_provider(lab, report):
    assert (report["verdict"], report["fabric"], report["provider"]) == ("pass", "infiniband", "mlx")
    assert {host: entry["status"] for host, entry in report["hosts"].items()} == dict.fromkeys(lab.hosts, "healthy")


def test_the_counters_of_both_rails_and_of_no_other_port_show_the_payload(lab, report):
    counters = report["counters"]
    assert {(entry["host"], entry["port"]) for entry in counters} == {(h, port) for h in lab.hosts for port in RAILS}
    assert all(0 < entry["payload_bytes"] <= entry["sent_bytes"] for entry in counters)


def test_the_counters_are_in_words(lab):
    read = "cd /sys/class/infiniband/mlx5_ib0/ports/1/counters; cat port_xmit_data port_xmit_packets"
    words, packets = map(int, lab.sh(lab.hosts[0], read).stdout.split())
    # Most packets are full, and so hold the path MTU of 1,024 bytes and some headers.
    assert 600 < 4 * words / packets < 1200


def test_the_ethernet_adapter_is_active_and_carried_nothing(lab):
    for host in lab.hosts:
        shown = lab.sh(host, "cd /sys/class/infiniband/mlx5_an0/ports/1; cat state counters/port_xmit_data").stdout
        assert shown.splitlines() == ["4: ACTIVE", "0"]
