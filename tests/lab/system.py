"""What the labs need from the machine: programs, locks and waits with deadlines."""

import fcntl
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

Argv = Sequence[str | Path]

HERE = Path(__file__).resolve().parent
LOCK_SECONDS = 2 * 3600


class LabError(RuntimeError):
    """The lab could not do what was asked."""


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def search_path() -> str:
    """PATH with the sbin folders, which `su` and cron leave out."""
    return f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"


def require(programs: Mapping[str, str]) -> None:
    """Check for root and for programs, given as {program: Debian package}."""
    if os.geteuid() != 0:
        raise LabError("the labs need root, to create namespaces and mounts: run this again with sudo")
    missing = {name: package for name, package in programs.items() if not shutil.which(name, path=search_path())}
    if missing:
        packages = " ".join(sorted(set(missing.values())))
        raise LabError(f"missing programs: {', '.join(missing)}. Install them with: apt-get install {packages}")


def call(argv: Argv, *, timeout: float = 120, env: Mapping[str, str] | None = None) -> str:
    """Run a program on the machine itself and return its standard output."""
    try:
        done = subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
            env={**os.environ, "PATH": search_path(), **(env or {})},
            umask=0o022,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise LabError(f"{describe(argv)} did not end within {timeout:g} s") from error
    return checked(done).stdout


def checked(done: subprocess.CompletedProcess[str]) -> subprocess.CompletedProcess[str]:
    if done.returncode:
        raise LabError(f"{describe(done.args)} exited {done.returncode}:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
    return done


def describe(argv: Argv) -> str:
    return " ".join(map(str, argv))


def wait_for(condition: Callable[[], bool], what: str, seconds: float, interval: float = 0.02) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(f"gave up after {seconds:g} s waiting for {what}")
        time.sleep(interval)


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(path: Path, what: str) -> Iterator[int]:
    """Hold an exclusive lock, and yield its descriptor so that a child can hold it too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        descriptor = file.fileno()
        if not try_lock(descriptor):
            holder = path.read_text().strip()
            if holder == str(os.getpid()):
                raise LabError(f"this process already holds {what}; leave that first")
            say(f"waiting for {what} of pid {holder or 'unknown'}")
            # flock(1) waits in the kernel's queue; polling would starve behind back-to-back holders.
            queue = ["flock", "--wait", str(LOCK_SECONDS), str(descriptor)]
            if subprocess.run(queue, pass_fds=[descriptor], check=False).returncode:
                raise LabError(f"gave up after {LOCK_SECONDS} s waiting for {what} ({path})")
        file.truncate(0)
        print(os.getpid(), file=file, flush=True)
        yield descriptor


def write_file(path: Path, text: str, mode: int = 0o644) -> None:
    """Write a file, and the folders above it, with modes that do not depend on the caller's umask."""
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            folder.chmod(0o755)
    path.write_text(text)
    path.chmod(mode)
