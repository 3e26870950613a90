"""report.json: a diagnosis, with everything that a reader needs to know about how it was reached."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._findings import Finding
from ...module_utils._names import natural_key, natural_sorted
from ...module_utils._validate.limits import Limits
from ...module_utils._validate.measurements import Diagnosis
from .report import FAILED, Report, build_report


@dataclass(frozen=True)
class Benchmark:
    sizes: tuple[int, ...] = ()
    # As IMB was given them, such as "100,20".
    iterations: str = ""
    # IMB's, as the run printed it.
    version: str = ""
    mpi: str = ""
    name: str = "IMB-MPI1 PingPong"
    layout: str = "one rank a host, all pairs of a rail at once"


@dataclass(frozen=True)
class Setup:
    fabric: str
    # Every host that was to be judged, whether or not it was reached.
    selected: tuple[str, ...]
    # The cluster's other hosts, each with the reason why it is not judged.
    outside: Mapping[str, str] = field(default_factory=dict)
    depth: str = "quick"
    # As the run itself reported it.
    provider: str | None = None
    benchmark: Benchmark = Benchmark()
    limits: Limits | None = None
    # How MPI was started: the launcher's host, the account, an image and so on.
    launcher: Mapping[str, str] = field(default_factory=dict)


def validation_report(
    setup: Setup,
    diagnosis: Diagnosis,
    findings: Iterable[Finding] = (),
    *,
    counters: Sequence[Any] = (),
    extra_benchmarks: Sequence[Any] = (),
    left_out: Mapping[str, str] | None = None,
) -> Report:
    """`findings` are those made outside the diagnosis, and `left_out` the status of each host kept out of it.

    Where nothing was launched, the diagnosis is an empty one.
    """
    statuses = {**diagnosis.statuses, **(left_out or {})}
    unmeasured = {host for host, status in (left_out or {}).items() if status in FAILED and host in setup.selected}
    return build_report(
        "validation",
        {host: {"status": statuses.get(host, "untested")} for host in setup.selected},
        [*findings, *diagnosis.findings],
        settled=diagnosis.settled,
        fabric=setup.fabric,
        provider=setup.provider,
        culprits={"hosts": natural_sorted({*diagnosis.culprit_hosts, *unmeasured}), "pairs": diagnosis.culprit_pairs},
        islands=diagnosis.islands,
        scope={
            "depth": setup.depth,
            "selected": natural_sorted(setup.selected),
            "outside": setup.outside,
            "partners": diagnosis.partners,
        },
        launcher=setup.launcher,
        benchmark=setup.benchmark,
        limits=setup.limits,
        standards=diagnosis.standards,
        pairs=diagnosis.pairs,
        sweeps=diagnosis.sweeps,
        counters=counters,
        extra_benchmarks=extra_benchmarks,
        launches=diagnosis.launches,
    )


def hosts_to_exclude(report: Report) -> list[str]:
    """The hosts that failed, and few enough ends of bad paths that no such path is left."""
    excluded = {host for host, entry in report["hosts"].items() if entry["status"] in FAILED}
    paths = report["culprits"]["pairs"]
    while paths := [path for path in paths if excluded.isdisjoint(path)]:
        ends = Counter(host for path in paths for host in path)
        excluded.add(max(ends, key=lambda host: (host in report["hosts"], ends[host], natural_key(host))))
    return natural_sorted(excluded)
