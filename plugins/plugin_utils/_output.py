"""The output folder on the controller."""

from __future__ import annotations

import shutil
from pathlib import Path

# report.json goes first, so that an interrupted move never leaves the verdict behind.
VALIDATION_RESULTS = ("report.json", "report.html", "junit.xml", "exclude.txt", "logs")
HEALTH_RESULTS = ("health.json", "health.html", "health.xml")
RESULTS = {"validation": VALIDATION_RESULTS, "health": HEALTH_RESULTS}
PREVIOUS = "previous"


def retire(output_dir: Path, names: tuple[str, ...]) -> None:
    """Move an earlier run's results into previous/, so that they cannot pass for this run's."""
    present = [name for name in names if (output_dir / name).exists()]
    previous = output_dir / PREVIOUS
    if names[0] in present:
        for name in names:
            _remove(previous / name)
    for name in present:
        previous.mkdir(exist_ok=True)
        _remove(previous / name)
        (output_dir / name).rename(previous / name)


def earlier_result(path: Path, output_dir: Path) -> Path:
    """Where a baseline is now: one in the output folder itself has been retired by the time it is read."""
    retired = output_dir / PREVIOUS / path.name
    return retired if path.parent == output_dir and retired.exists() and not path.exists() else path


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
