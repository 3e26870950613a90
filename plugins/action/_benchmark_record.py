"""After validation, on one node: keep the verdicts for rdma-run, and clean up if the launcher could not."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..plugin_utils._action import OBSERVED, Action
from ..plugin_utils._validation.calls import Lost, call

_CALL_SECONDS = 60


class ActionModule(Action):
    _requires_connection = True

    def work(self, args: Mapping[str, Any]) -> Mapping[str, Any]:
        run, host = args["run"], self._task.delegate_to or self.variables["inventory_hostname"]
        tokens = list(run.get("tokens", ())) if run.get("clean_all") or host in run.get("uncleaned", ()) else []
        facts = self.variables[OBSERVED].get("facts")
        ours = self._task.delegate_to or (facts and facts["cluster"]["digest"])
        statuses = run.get("statuses", "{}") if ours else "{}"
        if not (facts or self._task.delegate_to) or (statuses == "{}" and not tokens):
            return {}
        options = {"statuses": statuses, "tokens": tokens}
        module = "hpcops.azure_rdma._benchmark_record"
        try:
            return call(lambda: self._execute_module(module, options, task_vars=self.variables), _CALL_SECONDS)
        except Lost as lost:
            self._display.warning(f"{host} did not get the verdicts: {lost}")
            return {}
