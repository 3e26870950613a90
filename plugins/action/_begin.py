"""Start a run: retire earlier results, then check the selection and every host's settings before any change."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._errors import Refusal
from ..plugin_utils._action import Action
from ..plugin_utils._output import RESULTS, retire


class ActionModule(Action):
    def work(self, args: Mapping[str, Any]) -> Mapping[str, Any]:
        if not self._task.check_mode:
            for kind in args.get("retire", ()):
                retire(self.output_dir, RESULTS[kind])
        if not any(member.selected for member in self.members):
            raise Refusal(f"No host matches both '{self.settings['hosts']}' and --limit.")
        return {"outside": [member.host for member in self.members if not member.selected]}
