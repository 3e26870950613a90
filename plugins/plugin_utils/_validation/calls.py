"""Module calls that cannot hang: a node may be lost in the middle of one, and ssh takes long to notice."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils._errors import Refusal
from .._module_results import failure_line, failure_text


class Lost(Exception):
    """The node did not answer."""


class _Overdue(BaseException):
    """Not an Exception, which the connection plugin would catch in order to try again."""


def call(execute: Callable[[], Mapping[str, Any]], seconds: float) -> Mapping[str, Any]:
    try:
        with _watched(seconds):
            answer = execute()
    except AnsibleError as error:
        raise Lost(error.message) from error
    except _Overdue:
        raise Lost(f"it did not answer for {seconds:.0f} seconds") from None
    if answer.get("failed") and "module_stderr" in answer:
        raise Lost(failure_line(answer))
    if answer.get("failed"):
        raise Refusal(failure_text(answer))
    return answer


@contextlib.contextmanager
def _watched(seconds: float) -> Iterator[None]:
    deadline, playbook = time.monotonic() + seconds, multiprocessing.parent_process()

    def look(*_: object) -> None:
        # A worker outlives an ansible-playbook that is killed, and would keep the run going. Its ssh must end too.
        if playbook and os.getppid() != playbook.pid:
            os.kill(0 if os.getpgrp() == os.getpid() else os.getpid(), signal.SIGKILL)
        if time.monotonic() > deadline:
            raise _Overdue

    handler = signal.signal(signal.SIGALRM, look)
    timer = signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)
