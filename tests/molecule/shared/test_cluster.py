"""What `site` must leave behind, in either lab."""

import json
import os
from pathlib import Path

import pytest

from lab import attach


@pytest.fixture(scope="module")
def lab():
    return attach()


@pytest.fixture(scope="module")
def report():
    return json.loads(Path(os.environ["AZURE_RDMA_LAB"], "molecule/report.json").read_text())


def test_every_node_was_measured_and_passed(lab, report):
    assert report["verdict"] == "pass"
    assert {host: entry["status"] for host, entry in report["hosts"].items()} == dict.fromkeys(lab.hosts, "healthy")
    assert {host for pair in report["pairs"] for host in pair["hosts"]} == set(lab.hosts)
    assert report["provider"] == {"tcp": "tcp", "soft_roce": "verbs;ofi_rxm"}[report["fabric"]]


def test_a_nodes_own_name_is_off_loopback(lab):
    for host in lab.hosts:
        answers = lab.sh(host, f"getent ahostsv4 {host}").stdout.splitlines()
        assert {line.split()[0] for line in answers} == {lab.address(host)}


def test_a_job_user_can_run_a_job(lab):
    printed = lab.sh(lab.hosts[0], f"rdma-run --nodes {len(lab.hosts)} --ranks-per-node 1 -- hostname", user="rdmajob")
    assert sorted(printed.stdout.split()) == list(lab.hosts)
