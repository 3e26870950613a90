"""Installing packages on a VM that has just booted: its lists are stale and its own updater holds the lock."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ansible.release import __version__ as ansible_version

from ..module_utils._drivers.catalog import system_name
from ..module_utils._errors import Refusal
from ..module_utils._node.system import OperatingSystem
from ._module_results import failure_text

# Runs a built-in module with the given options.
Execute = Callable[[str, dict[str, Any]], Mapping[str, Any]]

LOCK_SECONDS = 600
_LOCKED = re.compile(r"Could not get lock|Unable to acquire the dpkg|Failed to lock|transaction lock|was locked by")
_FINISH_DPKG = ["env", "DEBIAN_FRONTEND=noninteractive", "dpkg", "--force-confold", "--configure", "-a"]
_SHOWN_LINES = 20


def installer_obstacle(os: OperatingSystem, core: str = ansible_version) -> str:
    """Why Ansible cannot install packages on this system, or nothing."""
    if not os.family:
        return f"Packages are installed only with apt and dnf, which {system_name(os)} is not known to use."
    if system_name(os) == "el 8" and tuple(map(int, core.split(".")[:2])) < (2, 21):
        return f"Installing packages on {os.id} 8 needs ansible-core 2.21 or newer, and this is {core}."
    return ""


def install(execute: Execute, family: str, names: Sequence[str], *, may_remove: bool = False) -> bool:
    """Returns whether anything changed. Holds and excludes stay in force."""
    if family == "debian":
        module = "apt"
        options = {"name": list(names), "install_recommends": False, "fail_on_autoremove": not may_remove}
        refresh = {"update_cache": True, "update_cache_retries": 1}
    else:
        module, options, refresh = "dnf", {"name": list(names), "install_weak_deps": False}, {"update_cache": True}
    deadline = time.monotonic() + LOCK_SECONDS

    def patiently(name: str, given: dict[str, Any]) -> Mapping[str, Any]:
        while _LOCKED.search(_complaint(result := execute(name, given))) and time.monotonic() < deadline:
            time.sleep(5)
        return result

    def attempt() -> Mapping[str, Any]:
        result = patiently(module, options)
        if "dpkg --configure -a" not in _complaint(result):
            return result
        patiently("command", {"argv": _FINISH_DPKG})
        return {**patiently(module, options), "changed": True}

    result = attempt()
    if not result.get("failed"):
        return bool(result.get("changed"))
    # A refresh that fails on somebody else's repository has still updated the others.
    refreshed = patiently(module, refresh)
    result = attempt()
    if result.get("failed"):
        aside = (
            f"\nThe package lists could not be refreshed: {_complaint(refreshed)}" if refreshed.get("failed") else ""
        )
        raise Refusal(f"{module} could not install {', '.join(names)}: {_complaint(result)}{aside}")
    return True


def _complaint(result: Mapping[str, Any]) -> str:
    if not result.get("failed"):
        return ""
    # apt's message is its command line and its errors again; what it could not resolve is in its output.
    parts = [result.get("stdout"), result.get("stderr")] if result.get("stderr") else [failure_text(result)]
    lines = "\n".join(map(str, filter(None, [*parts, *result.get("failures", ())]))).splitlines()
    return "\n".join([line for line in lines if line.strip()][-_SHOWN_LINES:])
