"""Fail, once the others are done, if a selected host could not be observed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._errors import Refusal
from ..module_utils._findings import merged
from ..plugin_utils._action import Action
from ..plugin_utils._host_ranges import fold
from ..plugin_utils._members import unreachable_findings


class ActionModule(Action):
    def work(self, args: Mapping[str, Any]) -> Mapping[str, Any]:
        if findings := merged(unreachable_findings(self.members)):
            causes = " ".join(f"{fold(finding.hosts)}: {finding.cause}" for finding in findings)
            raise Refusal(f"{causes} The other hosts are done. {findings[0].next_step}")
        return {}
