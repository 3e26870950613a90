"""report.json: a diagnosis, with everything that a reader needs to know about how it was reached."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils._findings import Finding
from ...module_utils._names import natural_key, natural_sorted
from ...module_utils._validate.limits import Limits
from ...module_utils._validate.measurements import Diagnosis
from .report import FAILED, Report, build_report, statuses_from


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
    # Hosts of the cluster that --limit left out.
    outside: tuple[str, ...] = ()
    depth: str = "quick"
    # As the run itself reported it.
    provider: str | None = None
    benchmark: Benchmark = Benchmark()
    limits: Limits | None = None


def validation_report(
    setup: Setup,
    diagnosis: Diagnosis,
    findings: Iterable[Finding] = (),
    *,
    counters: Sequence[Any] = (),
    extra_benchmarks: Sequence[Any] = (),
    host_details: Mapping[str, Mapping[str, Any]] | None = None,
) -> Report:
    """`findings` are those made outside the diagnosis. Where nothing was launched, the diagnosis is an empty one."""
    others = list(findings)
    statuses = {**statuses_from(others), **{h: s for h, s in diagnosis.statuses.items() if s != "untested"}}
    hosts = {
        host: {**(host_details or {}).get(host, {}), "status": statuses.get(host, "untested")}
        for host in setup.selected
    }
    unmeasured = {host for host in hosts if statuses.get(host) in FAILED and host not in diagnosis.statuses}
    return build_report(
        "validation",
        hosts,
        [*others, *diagnosis.findings],
        settled=diagnosis.settled,
        fabric=setup.fabric,
        provider=setup.provider,
        culprits={"hosts": natural_sorted({*diagnosis.culprit_hosts, *unmeasured}), "pairs": diagnosis.culprit_pairs},
        islands=diagnosis.islands,
        scope={
            "depth": setup.depth,
            "selected": natural_sorted(setup.selected),
            "outside": natural_sorted(setup.outside),
            "partners": diagnosis.partners,
        },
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
