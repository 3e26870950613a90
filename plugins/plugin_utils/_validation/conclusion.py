"""From what the facts, the surveys and the engine showed to a report."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ...module_utils._findings import Finding
from ...module_utils._validate.launchers import reach
from ...module_utils._validate.measurements import Diagnosis
from ...module_utils._validate.plan import Result, Survey
from .._members import Member
from .._reports.report import Report
from .._reports.validation import Setup, validation_report
from .scope import Scope, too_few

_LONG_LINE = re.compile(r"^(.{600}).+", re.MULTILINE)


def conclude(setup: Setup, scope: Scope, surveys: Sequence[Survey], result: Result | None) -> Report:
    hosts = [member.host for member in scope.fit]
    findings, left_out = list(scope.findings), dict(scope.left_out)
    diagnosis = (result.diagnosis if result else None) or Diagnosis()
    if surveys:
        seen = reach(hosts, surveys)
        left_out |= seen.left_out
        findings += seen.findings
        healthy = {host for host, status in diagnosis.statuses.items() if status == "healthy"}
        known = {frozenset(pair) for pair in diagnosis.culprit_pairs}
        paths = [
            path for path in seen.paths if frozenset(path) not in known and (len(hosts) == 2 or healthy >= set(path))
        ]
        islands = diagnosis.islands or seen.islands
        diagnosis = replace(diagnosis, culprit_pairs=(*diagnosis.culprit_pairs, *paths), islands=islands)
    if result:
        findings += result.findings
        left_out |= dict.fromkeys(result.broken, "broken")
        setup = replace(setup, provider=result.provider or None)
        setup = replace(setup, benchmark=replace(setup.benchmark, version=result.imb_version))
    left = [host for host in hosts if host not in left_out]
    if result and result.diagnosis and len(left) == 1 and left[0] in scope.selected and not diagnosis.culprit_pairs:
        findings.append(too_few(left))
    if diagnosis.launches and any(host not in scope.selected for host in left):
        findings = [_about_partner(finding, scope) for finding in findings]
    return validation_report(
        setup,
        diagnosis,
        findings,
        counters=result.traffic if result else (),
        extra_benchmarks=result.extras if result else (),
        left_out=left_out,
    )


def masked(report: Report, mask: Callable[[str], str]) -> Report:
    """Only these parts quote what programs on the nodes printed."""

    def quoting(entries: Sequence[dict[str, Any]], key: str) -> list[dict[str, Any]]:
        # Shortened only now, since the half of a secret would not be recognised.
        return [{**entry, key: _LONG_LINE.sub(r"\1 [...]", mask(entry[key]))} for entry in entries]

    return {
        **report,
        "findings": quoting(report["findings"], "cause"),
        "launches": quoting(report["launches"], "output"),
    }


def aftermath(
    members: Sequence[Member], report: Report, tokens: Sequence[str], result: Result | None
) -> dict[str, Any]:
    """What is left to do on the nodes: keep the verdicts, and clean up where the launcher could not."""
    judged = [
        (member.facts, status)
        for member in members
        if member.facts and (status := report["hosts"].get(member.host, {}).get("status", "untested")) != "untested"
    ]
    news = any(facts.cluster.digest and facts.status != status for facts, status in judged)
    return {
        # One string, since Ansible copies and inspects a registered result for every host.
        "statuses": json.dumps({facts.vm_id: status for facts, status in judged if facts.vm_id}),
        "tell_outside": [member.host for member in members if news and not member.selected],
        "tokens": list(tokens),
        "clean_all": result is None or len(tokens) > 1,
        "uncleaned": result.uncleaned if result else (),
    }


def _about_partner(finding: Finding, scope: Scope) -> Finding:
    """A partner that could not serve does not fail the nodes under test, as long as another did."""
    if finding.severity == "error" and finding.hosts and all(host in scope.outside for host in finding.hosts):
        return replace(finding, severity="warning")
    return finding
