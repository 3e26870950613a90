"""systemd units in a guest's seed."""

from pathlib import Path

from lab.system import write_file

UNITS = "etc/systemd/system"


def enable(seed: Path, name: str, text: str) -> None:
    """Write a unit that starts at every boot, before the guest counts as up."""
    write_file(seed / UNITS / name, text)
    _link(seed, name, f"/{UNITS}/{name}")


def disable(seed: Path, name: str) -> None:
    """Keep a package's unit from starting at boot. A seed cannot delete the package's link, only replace it."""
    _link(seed, name, "/dev/null")


def _link(seed: Path, name: str, target: str) -> None:
    wants = seed / UNITS / "multi-user.target.wants"
    wants.mkdir(exist_ok=True)
    wants.chmod(0o755)
    (wants / name).symlink_to(target)
