"""A validation run on the launcher, as the job account. It outlives the module call that started it."""

from __future__ import annotations

import json
import shutil
import signal
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .._errors import Refusal
from .._files import write_atomically
from .._findings import Finding
from .._launch.ssh import Reply
from .._node.readiness import memlock_findings
from .._plain import from_plain
from .diagnose import diagnose
from .errands import read_answer
from .fabric import MpiFabric
from .launchers import next_launcher, reach
from .measurements import Diagnosis
from .plan import Node, Plan, Result, Survey, Traffic, packed
from .progress import Progress, Stopped, lease_left
from .runner import Runner
from .workers import Workers

PLAN_FILE = "plan.json"
RESULT_FILE = "result"


def run_engine(folder: Path) -> int:
    plan = from_plain(Plan, json.loads((folder / PLAN_FILE).read_text()))
    progress = Progress()
    progress.watch(folder)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: progress.stopped.set())
    workers = Workers(plan, folder, progress)
    result = Result(Survey(plan.launcher))
    try:
        result = validate(workers)
    except Refusal as refusal:
        result = replace(result, refusal=str(refusal))
    except Stopped:
        result = replace(result, refusal=f"The run on {plan.launcher} was stopped before it ended.")
    finally:
        uncleaned = workers.leave()
    write_atomically(folder / RESULT_FILE, packed(replace(result, uncleaned=tuple(uncleaned))).encode(), 0o600)
    # The module takes the folder away with the result. If the controller has gone, nobody else will.
    while lease_left(folder) > 0:
        time.sleep(0.1)
    shutil.rmtree(folder, ignore_errors=True)
    return 0


def validate(workers: Workers) -> Result:
    plan = workers.plan
    replies = workers.arrive()
    workers.progress.check()
    survey = Survey(plan.launcher, {host: reply.fault for host, reply in replies.items() if reply.fault})
    hosts, surveys = list(workers.nodes), (*plan.surveys, survey)
    if next_launcher(hosts, surveys) != plan.launcher:
        return Result(survey)
    for host in reach(hosts, surveys).left_out:
        del workers.nodes[host]
    findings = [finding for host in workers.nodes for finding in _login_findings(host, replies[host], workers)]
    if plan.image:
        findings += _image_findings(workers)
    broken = {host for finding in findings if finding.severity == "error" for host in finding.hosts}
    fit = [node for host, node in workers.nodes.items() if host not in broken]
    result = Result(survey, Diagnosis(), tuple(findings), tuple(broken))
    if len(fit) < 2 or all(node.partner for node in fit):
        return result
    return _measure(Runner(workers), fit, result)


def _login_findings(host: str, reply: Reply, workers: Workers) -> list[Finding]:
    if workers.plan.fabric == "tcp":
        return []
    return memlock_findings(host, read_answer(reply.stdout)["memlock"], workers.where_ranks_run)


def _image_findings(workers: Workers) -> list[Finding]:
    return []


def _measure(runner: Runner, nodes: Sequence[Node], result: Result) -> Result:
    plan, fabric = runner.plan, MpiFabric(runner)
    diagnosis = diagnose(
        fabric,
        [endpoint for node in nodes if not node.partner for endpoint in node.endpoints],
        plan.limits,
        partners=[endpoint for node in nodes if node.partner for endpoint in node.endpoints],
        all_pairs=plan.all_pairs,
    )
    findings, extras = list(result.findings), []
    healthy = [node.endpoints[0] for node in nodes if node.partner or diagnosis.statuses.get(node.host) == "healthy"]
    for wanted in plan.workload.benchmarks if len(healthy) > 1 and not diagnosis.culprit_pairs else ():
        ran, extra = fabric.extra(wanted, healthy)
        diagnosis = replace(diagnosis, launches=(*diagnosis.launches, ran.launch))
        findings += ran.faults
        extras.append(extra)
    return replace(
        result,
        diagnosis=diagnosis,
        findings=tuple(findings),
        provider=runner.provider,
        imb_version=fabric.imb_version,
        traffic=_by_port(runner.traffic),
        extras=tuple(extras),
        logs=runner.logs,
    )


def _by_port(traffic: Sequence[Traffic]) -> tuple[Traffic, ...]:
    totals: dict[tuple[str, str], Traffic] = {}
    for more in traffic:
        known = totals.get((more.host, more.port), Traffic(more.host, more.port, 0, 0))
        sent, payload = known.sent_bytes + more.sent_bytes, known.payload_bytes + more.payload_bytes
        totals[more.host, more.port] = replace(known, sent_bytes=sent, payload_bytes=payload)
    return tuple(totals.values())
