"""Running a program that changes the node."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable, Sequence

from .._errors import Refusal

Run = Callable[[Sequence[str]], None]


def run(argv: Sequence[str], seconds: float = 120) -> None:
    environment = {**os.environ, "PATH": f"{os.environ.get('PATH', '')}:/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C"}
    command = " ".join(argv)
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds, env=environment, check=False
        )
    except OSError as error:
        raise Refusal(f"`{command}` could not start: {error.strerror}.") from error
    except subprocess.TimeoutExpired as error:
        raise Refusal(f"`{command}` did not end within {seconds:g} seconds.") from error
    if done.returncode:
        raise Refusal(f"`{command}` failed: {(done.stderr or done.stdout).decode(errors='replace').strip()[-1500:]}")
