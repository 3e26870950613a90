"""validate on clusters that must fail, and what that does to the nodes' standing. The steps build on each other."""

import json
import tarfile

import pytest

from lab import light_hosts
from support.jobs import deploy
from support.validation_lab import (
    STRICT,
    blames_only,
    excluded,
    failed,
    holds,
    holds_nobody,
    job_hosts,
    passed,
    slow_down,
    statuses,
    validate,
)

EVERYONE = ["n01", "n02", "n03", "n04"]


@pytest.fixture(scope="module")
def lab():
    with light_hosts(4, mpi=True, packages=["ufw"]) as lab:
        deploy(lab, timeout=300)
        passed(validate(lab))
        yield lab


@pytest.mark.parametrize(
    ("mistake", "code"),
    [
        ({"mpi_root": "/opt/nowhere"}, "mpi-missing"),
        ({"job_users": ["rdmajbo"]}, "account-missing"),
        ({"mpi": "openmpi"}, "mpi-missing"),
        ({"fabric": "infiniband"}, "adapter-missing"),
        ({"launch_timeout": 1, "iterations": 1_000_000}, "deadline-too-short"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_mistaken_setting_fails_the_run_and_holds_nobody(lab, mistake, code):
    holds_nobody(lab, failed(validate(lab, **mistake), code))
    assert job_hosts(lab) == EVERYONE


def test_a_slow_host_is_held_and_everything_knows(lab):
    slow_down(lab, "n04")
    blames_only(failed(validate(lab, **STRICT), "host-slow", ["n04"]), "n04")
    assert all(holds(lab, host) == {"n04": ["host-slow"]} for host in EVERYONE)

    passed(validate(lab, "--limit", "n03"))
    assert (excluded(lab), job_hosts(lab)) == (["n04"], EVERYONE[:3])
    assert "n04" not in lab.sh("n02", "cat /etc/azure-rdma/hostfile.*").stdout
    assert "n04" not in (lab.output_dir / "hostfile.intel").read_text()
    assert "n04" in lab.sh("n02", "cat /etc/azure-rdma/machines.yml").stdout
    health = lab.playbook("health")
    assert (health.returncode != 0, statuses(health.report("health.json"))["n04"]) == (True, "slow"), health.output

    deploy(lab, "support_bundle", "--limit", "n04")
    with tarfile.open(next(lab.output_dir.glob("support-bundle-*"))) as bundle:
        reports = [json.load(bundle.extractfile(file)) for file in bundle if file.name.endswith("/report.json")]
    assert any("n04" in pair["hosts"] and pair["status"] == "slow" for report in reports for pair in report["pairs"])


def test_only_the_same_measurement_gives_it_back(lab):
    report = failed(validate(lab, **STRICT | {"message_sizes": [8]}), "node-held", ["n04"])
    assert (statuses(report)["n04"], holds(lab)) == ("slow", {"n04": ["host-slow"]})
    slow_down(lab)
    passed(validate(lab, "--limit", "n04", **STRICT))
    assert (holds(lab, "n02"), excluded(lab), job_hosts(lab)) == ({}, [], EVERYONE)
    assert not list(lab.output_dir.glob("held/*"))


def test_a_dead_host_is_held_and_one_that_only_ansible_misses_is_not(lab):
    lab.heal()
    typo = lab.write_inventory(host_vars={"n02": {"ansible_user": "nobody-here"}})
    lab.stop_sshd("n03", keep_ansible=False)
    failed(validate(lab, inventory=typo), "host-unreachable", ["n02", "n03"])
    assert (holds(lab), job_hosts(lab)) == ({"n03": ["host-unreachable"]}, ["n01", "n02", "n04"])
    lab.heal()
    passed(validate(lab))
    assert holds(lab) == {}


def test_a_firewall_is_named_holds_nobody_and_is_opened_with_consent(lab):
    for host in lab.hosts:
        lab.sh(host, "ufw allow 22/tcp && ufw --force enable")
    health = lab.playbook("health")
    assert (health.returncode, "firewall-closed on n[01-04]" in health.output) == (0, True), health.output
    result = validate(lab)
    holds_nobody(lab, failed(result, "firewall-blocks", EVERYONE))
    assert ("ufw blocks" in result.output, "Traceback" in result.output) == (True, False)

    deploy(lab, "cluster", extra_vars={"azure_rdma_open_firewall": True})
    passed(validate(lab))
    assert not any(deploy(lab, "cluster", extra_vars={"azure_rdma_open_firewall": True}).changed.values())
    assert opened(lab) == ["10.77.0.11", "10.77.0.12/31", "10.77.0.14"]
    # A node that leaves is shut out again, with or without consent, and its neighbour in the same rule is not.
    deploy(lab, "cluster", inventory=lab.write_inventory(hosts=["n01", "n02", "n04"]))
    assert opened(lab) == ["10.77.0.11", "10.77.0.12", "10.77.0.14"]


def opened(lab):
    return sorted(line.split()[-1] for line in lab.sh("n01", "ufw status").stdout.splitlines() if "10." in line)
