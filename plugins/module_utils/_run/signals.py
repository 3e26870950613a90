"""The signals that are meant for the job and not for the processes around it."""

from __future__ import annotations

import signal
from collections.abc import Callable

ENDING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
PASSED_ON = (*ENDING, signal.SIGUSR1, signal.SIGUSR2)


def outlive_signals() -> None:
    """By a handler that does nothing: a child would inherit a signal that is ignored."""
    handle_signals(lambda _: None)


def handle_signals(handler: Callable[[int], None]) -> None:
    for passed_on in PASSED_ON:
        signal.signal(passed_on, lambda number, _: handler(number))


def shell_status(returncode: int) -> int:
    """Of a process that a signal ended, as a shell gives it."""
    return 128 - returncode if returncode < 0 else returncode
