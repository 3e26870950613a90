"""Is the culprit named, and nobody else? Repeated real runs on eight light hosts, with seeded random victims."""

import random

import pytest

from lab import light_hosts
from support.schemas import check_schema

LINK_MBIT = 1000
RUNS = 10
NOBODY = {"hosts": [], "pairs": []}
# Less work than the defaults, so that the trials take minutes. It makes readings noisier.
BRIEF = {"azure_rdma_iterations": 8}
ALL_PAIRS = {**BRIEF, "azure_rdma_validate_depth": "all_pairs"}


def slow_host(lab, victims):
    lab.shape(victims[0], LINK_MBIT / 2)
    return {**NOBODY, "hosts": victims[:1]}, BRIEF


def two_slow_hosts(lab, victims):
    for host in victims:
        lab.shape(host, LINK_MBIT / 2)
    return {**NOBODY, "hosts": sorted(victims)}, BRIEF


def lossy_host(lab, victims):
    lab.loss(victims[0], 5)
    return {**NOBODY, "hosts": victims[:1]}, {"azure_rdma_message_sizes": [8]}


def slow_pair(lab, victims):
    lab.shape_pair(*victims, LINK_MBIT / 2)
    return {**NOBODY, "pairs": [sorted(victims)]}, ALL_PAIRS


def cut_pair(lab, victims):
    lab.cut(*victims, keep_ssh=True)
    short_waits = {"azure_rdma_launch_timeout": 5, "azure_rdma_ready_timeout": 2}
    return {**NOBODY, "pairs": [sorted(victims)]}, ALL_PAIRS | short_waits


@pytest.fixture(scope="module")
def lab():
    with light_hosts(8, mpi=True) as started:
        ready = started.playbook("runtime")
        assert ready.returncode == 0, ready.output
        yield started


def shape_all(lab, mbit=LINK_MBIT):
    lab.heal()
    for host in lab.hosts:
        lab.shape(host, mbit)


def validate(lab, variables=None, wanted=NOBODY):
    result = lab.playbook("validate", extra_vars=variables, timeout=300)
    report = result.report()
    check_schema(report)
    assert (result.returncode == 0) == (report["verdict"] == "pass")
    codes = [finding["code"] for finding in report["findings"]]
    print(report["verdict"], report["culprits"], codes, f"{len(report['launches'])} launches, {result.seconds:.0f} s")
    if report["culprits"] != wanted or report["verdict"] == "inconclusive":
        print("  wanted", wanted, [(pair["hosts"], pair["share"], pair["latency_us"]) for pair in report["pairs"]])
        print("  launched", [(launch["hosts"], launch["ending"], launch["seconds"]) for launch in report["launches"]])
    return report


@pytest.mark.trials
@pytest.mark.parametrize(
    "faults",
    [[slow_host], [two_slow_hosts], [lossy_host], [slow_pair, cut_pair]],
    ids=["one_slow", "two_slow", "lossy", "bad_pair"],
)
def test_ten_runs_name_exactly_the_victims(lab, faults):
    chance = random.Random(faults[0].__name__)
    wanted, named = [], []
    for run in range(RUNS):
        shape_all(lab)
        culprits, variables = faults[run % len(faults)](lab, chance.sample(lab.hosts, 2))
        wanted.append(culprits)
        named.append(validate(lab, variables, culprits)["culprits"])
    assert named == wanted


@pytest.mark.trials
def test_of_twenty_healthy_runs_none_blames_and_nineteen_pass(lab):
    lab.heal()
    reports = [validate(lab) for _ in range(RUNS)]
    shape_all(lab)
    reports += [validate(lab) for _ in range(RUNS)]
    assert [report["culprits"] for report in reports] == [NOBODY] * 20
    assert sum(report["verdict"] == "pass" for report in reports) >= 19
    for report in reports:
        assert [each["purpose"] for each in report["launches"] if each["purpose"] != "retest"] == ["pairs", "reach"]


def test_a_baseline_catches_a_cluster_that_got_slower_as_a_whole(lab):
    shape_all(lab)
    assert validate(lab, BRIEF)["verdict"] == "pass"
    shape_all(lab, LINK_MBIT * 0.6)
    report = validate(lab, {**BRIEF, "azure_rdma_baseline": lab.output_dir / "report.json"})
    assert [finding["code"] for finding in report["findings"]] == ["fabric-slow"]


def test_a_real_health_report_fits_its_schema(lab):
    check_schema(lab.playbook("health").report("health.json"))
