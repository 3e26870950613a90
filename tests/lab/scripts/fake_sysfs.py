"""Runs on a light host: applies {path under /sys: text, {"link": target} or null}, read as JSON from stdin."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SYS = Path("/sys")


def run(*argv: str | Path) -> None:
    subprocess.run(argv, check=True)


def make_writable(folder: Path) -> None:
    """Cover a folder of the kernel's with a tmpfs that has the same entries; overlayfs refuses sysfs."""
    if os.access(folder, os.W_OK):
        return
    cover = Path(tempfile.mkdtemp(dir="/run"))
    run("mount", "-t", "tmpfs", "-o", "mode=755", "fake-sysfs", cover)
    for entry in folder.iterdir():
        copy = cover / entry.name
        if entry.is_symlink():
            copy.symlink_to(entry.readlink())
            continue
        if entry.is_dir():
            copy.mkdir()
        else:
            copy.touch()
        run("mount", "--rbind", entry, copy)
    run("mount", "--move", cover, folder)
    cover.rmdir()


def remove(path: Path) -> None:
    mounted = [Path(line.split()[1]) for line in Path("/proc/mounts").read_text().splitlines()]
    for point in reversed(mounted):
        if point.is_relative_to(path):
            # This fails for mounts that are already covered, which does no harm.
            subprocess.run(["umount", "--lazy", point], check=False, capture_output=True)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def main() -> None:
    os.umask(0o022)
    for name, value in json.load(sys.stdin).items():
        path = (SYS / name).parent.resolve() / Path(name).name
        if not path.parent.is_relative_to(SYS):
            sys.exit(f"{name} is not under {SYS}")
        make_writable(next(folder for folder in path.parents if folder.exists()))
        remove(path)
        if value is None:
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(value, str):
            path.write_text(value)
        else:
            path.symlink_to(value["link"])


if __name__ == "__main__":
    main()
