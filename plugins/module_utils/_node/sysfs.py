"""Reading the kernel's one-value files."""

from __future__ import annotations

from pathlib import Path

ROOT = Path("/")


def value(path: Path) -> str:
    """The file's text, or nothing: sysfs answers with errors for unused slots and for ports that are down."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def number(path: Path) -> int | None:
    text = value(path)
    return int(text) if text.isdigit() else None


def children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def link_name(path: Path) -> str:
    return path.resolve().name if path.exists() else ""
