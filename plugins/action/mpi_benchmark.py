"""Validate the cluster from the host that this task runs on, and write the report."""

from __future__ import annotations

import base64
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..module_utils._errors import Refusal
from ..module_utils._files import File, apply
from ..module_utils._findings import Finding
from ..module_utils._launch.faults import Fault
from ..module_utils._launch.processes import new_token
from ..module_utils._launch.secrets import masker
from ..module_utils._plain import from_plain
from ..module_utils._validate.launchers import next_launcher
from ..module_utils._validate.limits import limits_for
from ..module_utils._validate.plan import Plan, Result, Survey, packed, unpacked
from ..module_utils._validate.progress import LEASE_FACTOR
from ..module_utils._validate.workload import workload_for
from ..plugin_utils._action import Action
from ..plugin_utils._output import PREVIOUS, VALIDATION_RESULTS, earlier_result, retire
from ..plugin_utils._reports.baseline import read_baseline, read_report
from ..plugin_utils._reports.publish import write_report
from ..plugin_utils._reports.report import Report
from ..plugin_utils._reports.validation import Benchmark, Setup
from ..plugin_utils._reports.wording import headline
from ..plugin_utils._settings import controller_path
from ..plugin_utils._validation.calls import Lost, call
from ..plugin_utils._validation.conclusion import aftermath, conclude, masked
from ..plugin_utils._validation.imb_source import imb_source
from ..plugin_utils._validation.planning import extra_of, nodes_of, sweep_wheels
from ..plugin_utils._validation.scope import Scope, scope_of

_LEASE_SECONDS = 15
_CALL_SECONDS = 180


class ActionModule(Action):
    _requires_connection = True

    def work(self, args: Mapping[str, Any]) -> Mapping[str, Any]:
        if self._task.check_mode:
            return {"msg": "Check mode launches nothing, so there is no verdict.", "no_verdict": True}
        retire(self.output_dir, VALIDATION_RESULTS)
        earlier = args.get("earlier") or {}
        self.surveys = [from_plain(Survey, survey) for survey in earlier.get("surveys", ())]
        self.tokens = list(earlier.get("tokens", ()))
        self.started = earlier.get("started", time.time())
        scope = scope_of(self.members, self._earlier_healthy())
        self.setup = Setup(self.settings["fabric"], scope.selected, scope.outside, self.settings["validate_depth"])
        result = None
        try:
            launcher, result = self._attempt(scope) if scope.fit else (None, None)
            if launcher:
                handed_on = {"surveys": self.surveys, "tokens": self.tokens, "started": self.started}
                return {"failed": True, "msg": f"{launcher} should launch.", "next_launcher": launcher, **handed_on}
        except Refusal as refusal:
            step = "Put that right and run again."
            scope.findings.append(Finding("validation-refused", "error", (), str(refusal), step))
        return self._publish(conclude(self.setup, scope, self.surveys, result), result)

    def _attempt(self, scope: Scope) -> tuple[str | None, Result | None]:
        """Either the host to try next, or what this one found, or neither if no launcher will do."""
        here = self._task.delegate_to or self.variables["inventory_hostname"]
        hosts = [member.host for member in scope.fit]
        plan = self._plan(scope, here)
        if here not in hosts:
            return next_launcher(hosts, self.surveys), None
        self.tokens.append(plan.token)
        try:
            result = self._run(plan)
        except Lost as lost:
            fault = Fault("host-lost", f"Ansible lost it while it was the launcher: {lost}")
            result = Result(Survey(here, {here: fault}, lost=True))
        if result.refusal:
            raise Refusal(result.refusal)
        self.surveys.append(result.survey)
        return (None, result) if result.diagnosis else (next_launcher(hosts, self.surveys), None)

    def _plan(self, scope: Scope, launcher: str) -> Plan:
        assert scope.mpi
        settings, mpi = scope.fit[0].settings, scope.mpi
        fabric, workload = settings["fabric"], workload_for(settings)
        baseline = settings["baseline"] and earlier_result(controller_path(settings["baseline"]), self.output_dir)
        limits = limits_for(
            fabric, settings["limits"], read_baseline(baseline, fabric, workload.sizes) if baseline else ()
        )
        needs_imb = not (mpi.imb or settings["validate_image"])
        all_pairs = settings["validate_depth"] == "all_pairs"
        plan = Plan(
            token=new_token(),
            fabric=fabric,
            mpi=mpi,
            user=settings["job_users"][0],
            nodes=nodes_of(scope.fit, fabric),
            launcher=launcher,
            limits=limits,
            workload=workload,
            ready_seconds=max(0, settings["ready_timeout"] - (time.time() - self.started)),
            all_pairs=all_pairs,
            image=settings["validate_image"] or "",
            slurm=settings["validate_launcher"] == "slurm",
            surveys=tuple(self.surveys),
            wheels=sweep_wheels(scope.fit) if all_pairs else {},
            imb_source=base64.b64encode(imb_source(settings["mpi_source"])).decode() if needs_imb else "",
        )
        benchmark = Benchmark(workload.sizes, workload.imb_iterations, mpi=f"{mpi.kind} {mpi.version}".strip())
        how = {"host": launcher, "account": plan.user, "method": settings["validate_launcher"], "image": plan.image}
        how = {key: text for key, text in how.items() if text}
        self.setup = replace(self.setup, benchmark=benchmark, limits=limits, launcher=how)
        return plan

    def _run(self, plan: Plan) -> Result:
        options = {"token": plan.token, "user": plan.user, "lease": _LEASE_SECONDS}
        answer, overhead = self._slice({**options, "plan": packed(plan)})
        if "unfit" in answer:
            return Result(Survey(plan.launcher, {plan.launcher: Fault("probe-failed", answer["unfit"])}, lost=True))
        while "result" not in answer:
            # Short, so that the run ends soon after its controller, yet safely above the gap between two calls.
            lease = _LEASE_SECONDS + LEASE_FACTOR * overhead
            answer, overhead = self._slice({**options, "offset": answer["offset"], "lease": lease})
        return unpacked(Result, answer["result"])

    def _slice(self, options: Mapping[str, Any]) -> tuple[Mapping[str, Any], float]:
        started = time.monotonic()
        module = "hpcops.azure_rdma._benchmark_engine"
        answer = call(lambda: self._execute_module(module, dict(options), task_vars=self.variables), _CALL_SECONDS)
        for line in answer["lines"]:
            self._display.display(self._mask(line))
        return answer, time.monotonic() - started - answer["seconds"]

    @cached_property
    def _mask(self) -> Callable[[str], str]:
        return masker(extra_of(member) for member in self.members if member.facts)

    def _earlier_healthy(self) -> set[str]:
        if all(member.selected for member in self.members):
            return set()
        try:
            report = read_report(self.output_dir / PREVIOUS / VALIDATION_RESULTS[0])
        except Refusal:
            return set()
        hosts = report["hosts"] if report.get("fabric") == self.settings["fabric"] else {}
        return {host for host, entry in hosts.items() if isinstance(entry, dict) and entry.get("status") == "healthy"}

    def _publish(self, report: Report, result: Result | None) -> Mapping[str, Any]:
        logs = result.logs if result else {}
        apply((File(str(self.output_dir / name), self._mask(text)) for name, text in logs.items()), check_mode=False)
        report = masked(report, self._mask)
        page = write_report(report, self.output_dir)
        return {
            "failed": report["verdict"] != "pass",
            "msg": headline(report),
            "verdict": report["verdict"],
            "report": str(self.output_dir / VALIDATION_RESULTS[0]),
            "page": str(page),
            **aftermath(self.members, report, self.tokens, result),
        }
