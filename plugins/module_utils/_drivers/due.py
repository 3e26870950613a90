"""Settings that are written, but that could not be put in force without risk to running work."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from .._files import File, apply
from .._node.sysfs import value
from . import paths

RELOAD = "reload"
TUNING = "tuning"


def read_due(root: Path) -> tuple[str, ...]:
    """A reload is no longer due once anybody has made one."""
    noted = value(paths.under(root, paths.DUE)).splitlines()
    return tuple(name for name in (RELOAD, TUNING) if noted and _line(name, root) in noted)


def note_due(names: Collection[str], root: Path) -> None:
    text = "".join(f"{_line(name, root)}\n" for name in sorted(names))
    apply([File(str(paths.under(root, paths.DUE)), text or None)], check_mode=False)


def _line(name: str, root: Path) -> str:
    return f"{name} since {_last_reload(root)}" if name == RELOAD else name


def _last_reload(root: Path) -> int:
    """systemd makes this folder anew whenever it loads its files."""
    try:
        return os.stat(root / "run/systemd/generator").st_mtime_ns
    except OSError:
        return 0
