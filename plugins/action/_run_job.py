"""Run a job's script on a node, and keep its output beside the script."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..module_utils._errors import Refusal
from ..module_utils._files import File, apply, read_text
from ..plugin_utils._action import Action
from ..plugin_utils._reports.wording import printable

SHOWN_LINES = 200


class ActionModule(Action):
    _requires_connection = True

    def work(self, args: Mapping[str, Any]) -> Mapping[str, Any]:
        log = Path(args["script"]).with_suffix(".log")
        apply([File(str(log), None)], check_mode=False)
        options = {"argv": args["argv"], "stdin": read_text(args["script"]), "expand_argument_vars": False}
        # Keeps the script, with the job's variables, out of the node's syslog and of -vvv.
        hidden, self._task.no_log = self._task.no_log, True
        try:
            done = self._execute_module("ansible.legacy.command", options, task_vars=self.variables)
        finally:
            self._task.no_log = hidden
        if not done.get("end"):
            raise Refusal(f"The job could not be started: {done.get('msg', '')} {done.get('module_stderr', '')}")
        lines = [*done["stdout"].splitlines(), *done["stderr"].splitlines()]
        apply([File(str(log), "".join(f"{line}\n" for line in lines), 0o600)], check_mode=False)
        if not hidden:
            self._display.display(printable("\n".join(lines[-SHOWN_LINES:])))
        message = f"The job ended with exit status {done['rc']}. Its output is in {log}."
        return {"changed": True, "failed": done["rc"] != 0, "exit_status": done["rc"], "msg": message}
