"""Logins from the launcher to workers. Each is opened once and kept, so that launches skip the handshake."""

from __future__ import annotations

import contextlib
import os
import shlex
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from .faults import Fault, fault_in
from .processes import never, run_with_deadline

T = TypeVar("T")

_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=10",
    "UpdateHostKeys=no",
    "ForwardX11=no",
    "RequestTTY=no",
    "LogLevel=ERROR",
    # Nothing else ends a launch that has lost a host.
    "ServerAliveInterval=5",
    "ServerAliveCountMax=6",
    "ControlMaster=auto",
    "ControlPersist=60",
)
_AT_ONCE = 128
_HANG_UP_SECONDS = 30
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 4


@dataclass(frozen=True)
class Reply:
    stdout: str = ""
    fault: Fault | None = None


class Ssh:
    """`folder` is private to the run; see `processes.scratch_folder`. Call `close` at the end."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.argv = ("ssh", *(f"-o{option}" for option in _OPTIONS), f"-oControlPath={folder}/login-%C")

    def command(self, host: str, argv: Sequence[str]) -> list[str]:
        return [*self.argv, host, shlex.join(argv)]

    def ask(
        self,
        host: str,
        argv: Sequence[str],
        stdin: bytes = b"",
        seconds: float = 60,
        give_up: Callable[[str], bool] = never,
    ) -> Reply:
        return reply_to(self.command(host, argv), stdin, seconds, give_up)

    def close(self) -> None:
        def hang_up(path: str) -> None:
            argv = ["ssh", "-F", "none", "-S", path, "-O", "exit", "unused"]
            # A login that does not answer ends by itself, through ControlPersist.
            with contextlib.suppress(subprocess.TimeoutExpired):
                subprocess.run(
                    argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_HANG_UP_SECONDS, check=False
                )

        on_each(map(str, self._folder.glob("login-*")), hang_up)


def reply_to(argv: Sequence[str], stdin: bytes, seconds: float, give_up: Callable[[str], bool] = never) -> Reply:
    done = run_with_deadline(argv, os.environ, seconds, stdin=stdin, give_up=give_up)
    return Reply(done.stdout, fault_in(done.status, done.stdout, done.stderr))


def on_each(hosts: Iterable[str], work: Callable[[str], T]) -> dict[str, T]:
    names = list(hosts)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return dict(zip(names, pool.map(work, names)))


def wait_for_hosts(
    hosts: Iterable[str],
    ask: Callable[[str], Reply],
    seconds: float,
    waiting: Callable[[Mapping[str, Fault]], None] = lambda _: None,
) -> dict[str, Reply]:
    """Each host's last reply. Those whose fault may pass are asked again, with backoff, until the deadline."""
    deadline = time.monotonic() + seconds
    pause = _FIRST_PAUSE_SECONDS
    replies = on_each(hosts, ask)
    while time.monotonic() < deadline:
        late = {host: reply.fault for host, reply in replies.items() if reply.fault and reply.fault.passing}
        if not late:
            break
        waiting(late)
        time.sleep(max(0, min(pause, deadline - time.monotonic())))
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        replies |= on_each(late, ask)
    return replies
