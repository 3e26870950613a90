"""Asking a program that may be absent, broken or stuck."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping, Sequence

_SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def output_of(argv: Sequence[str], *, seconds: float = 10, env: Mapping[str, str] | None = None) -> str:
    """What the program printed, whatever its exit code. Nothing if it cannot start or does not end in time."""
    path = os.pathsep.join(filter(None, (os.environ.get("PATH"), _SYSTEM_PATH)))
    try:
        process = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"PATH": path, "LC_ALL": "C", "TZ": "UTC", **(env or {})},
        )
    except OSError:
        return ""
    try:
        return process.communicate(timeout=seconds)[0].decode(errors="replace")
    except subprocess.TimeoutExpired:
        # Not waited for: a tool that is stuck in a faulty driver does not die.
        process.kill()
        return ""
