"""Ansible's settings in a lab, and the result of a playbook."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lab.cache import cache_dir
from lab.state import STATE_VARIABLE
from lab.system import HERE, search_path

RECAP_LINE = re.compile(r"^(\S+)\s+: ok=\d+\s+changed=(\d+)", re.MULTILINE)


@dataclass(frozen=True)
class PlaybookResult:
    returncode: int
    output: str = field(repr=False)
    seconds: float
    output_dir: Path

    @property
    def changed(self) -> dict[str, int]:
        """The number of changed tasks for each host in the recap, localhost included."""
        return {host: int(count) for host, count in RECAP_LINE.findall(self.output.rpartition("PLAY RECAP")[2])}

    def report(self, name: str = "report.json") -> Any:
        """A JSON file in the output folder, as it is now."""
        return json.loads((self.output_dir / name).read_text())


def controller_environment(folder: Path, inventory: Path) -> dict[str, str]:
    defaults = {
        "ANSIBLE_COLLECTIONS_PATH": str(cache_dir() / "collections"),
        "ANSIBLE_FORKS": "16",
        "ANSIBLE_INJECT_FACT_VARS": "false",
        "ANSIBLE_PIPELINING": "true",
        "LANG": "C.UTF-8",
    }
    return {
        **defaults,
        **os.environ,
        "PATH": f"{cache_dir() / 'venv/bin'}:{search_path()}",
        "PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(HERE.parent)])),
        "ANSIBLE_INVENTORY": str(inventory),
        # Compression, which is on by default, only slows a local link.
        "ANSIBLE_SSH_ARGS": "-o ControlMaster=auto -o ControlPersist=300s",
        "ANSIBLE_SSH_CONTROL_PATH_DIR": str(folder / "sockets"),
        "ANSIBLE_SSH_CONTROL_PATH": "%(directory)s/%%h-%%r",
        STATE_VARIABLE: str(folder),
    }
