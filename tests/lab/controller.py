"""The controller's namespaces. Every process of a lab lives in its PID namespace, and so dies with it."""

import ctypes
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from lab.cache import cache_dir
from lab.state import STATE_VARIABLE, network
from lab.system import HERE, Argv, LabError, checked, describe, locked, search_path, try_lock

PROGRAMS = {"ip": "iproute2", "nft": "nftables", "ssh": "openssh-client", "mmdebstrap": "mmdebstrap"}
FOLDER_PREFIX = "azure-rdma-lab-"
CLONE_NEWPID = 0x20000000
START_SECONDS = 60
STOP_SECONDS = 60
# The outer shell is outside the lab and its owner's session, so it tidies up even after SIGKILL.
KEEPER = 'unshare --net --mount --pid --kill-child sh "$@"; rm -rf --one-file-system "$0"'
DAEMON = '"$@" </dev/null >>log 2>&1; true >ended'


class Controller:
    """Runs commands in the namespaces of the lab whose state is in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        identity = json.loads((folder / "controller.json").read_text())
        inside = _namespace_id("self") == identity["namespace"]
        self._namespaces = None if inside else Path(f"/proc/{identity['pid']}/ns")
        self._children: set[subprocess.Popen[str]] = set()

    def popen(self, argv: Argv, *, cwd: Path | str | None = None, **options: Any) -> subprocess.Popen[str]:
        options.setdefault("env", {**os.environ, "PATH": search_path()})
        options.setdefault("text", True)
        if self._namespaces is None:
            return subprocess.Popen(argv, cwd=cwd, **options)
        enter = ["nsenter", f"--net={self._namespaces}/net", f"--mount={self._namespaces}/mnt"]
        # nsenter --wd would keep a folder of the old mount namespace, in which getcwd() fails.
        # Under nohup or &, hosts would inherit signals that are ignored.
        afresh = ["env", "--default-signal", f"--chdir={Path(cwd or '.').absolute()}"]
        with _children_in(self._namespaces / "pid"):
            child = subprocess.Popen([*enter, *afresh, *argv], **options)
        self._children.add(child)
        return child

    def run(
        self,
        argv: Argv,
        *,
        check: bool = True,
        timeout: float = 120,
        input: str = "",  # noqa: A002 - as in subprocess.run
        merge_output: bool = False,
        **options: Any,
    ) -> subprocess.CompletedProcess[str]:
        # Files, not pipes: a daemon left behind by the command would keep a pipe open.
        with _scratch() as stdin, _scratch() as stdout, _scratch() as stderr:
            stdin.write(input)
            stdin.seek(0)
            errors = stdout if merge_output else stderr
            child = self.popen(argv, stdin=stdin, stdout=stdout, stderr=errors, start_new_session=True, **options)
            try:
                child.wait(timeout)
            except subprocess.TimeoutExpired:
                output = (_read(stdout) + _read(stderr))[-8000:]
                raise LabError(f"{describe(argv)} did not end within {timeout:g} s:\n{output}") from None
            finally:
                if child.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(child.pid, signal.SIGKILL)
                    child.wait(STOP_SECONDS)
            self._children.discard(child)
            done = subprocess.CompletedProcess(argv, child.returncode, _read(stdout), _read(stderr))
        return checked(done) if check else done

    def daemon(self, argv: Argv, folder: Path) -> None:
        """Start a process in `folder` that lasts as long as the lab, with its output in the file `log` there."""
        (folder / "log").touch()
        self.run(["setsid", "--fork", "sh", "-c", DAEMON, "sh", *argv], cwd=folder, umask=0o022)

    @staticmethod
    def has_ended(folder: Path) -> bool:
        """Whether the daemon that was started in `folder` has exited."""
        return (folder / "ended").exists()

    def reap(self) -> None:
        """A PID namespace cannot end while a child of ours is a zombie in it."""
        for child in list(self._children):
            child.kill()
            child.wait(STOP_SECONDS)


@contextmanager
def start_controller(networks: int) -> Iterator[Controller]:
    if os.environ.get(STATE_VARIABLE):
        raise LabError("this command already runs inside a lab; use lab.attach()")
    with locked(cache_dir() / "lab.lock", "the running lab") as lab_lock:
        _sweep()
        folder = Path(tempfile.mkdtemp(prefix=FOLDER_PREFIX))
        with locked(folder / "owner.lock", "the lab's folder") as folder_lock:
            keeper = subprocess.Popen(
                ["sh", "-c", KEEPER, folder, HERE / "scripts" / "controller.sh", *map(network, range(networks))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                env={"PATH": search_path()},
                pass_fds=[lab_lock, folder_lock],
                start_new_session=True,
            )
            controller = None
            try:
                pid = _await_pid(keeper)
                (folder / "controller.json").write_text(json.dumps({"pid": pid, "namespace": _namespace_id(pid)}))
                controller = Controller(folder)
                yield controller
            finally:
                if controller:
                    controller.reap()
                keeper.communicate(timeout=STOP_SECONDS)


def _await_pid(keeper: subprocess.Popen[str]) -> str:
    if keeper.stdout is None or not select.select([keeper.stdout], [], [], START_SECONDS)[0]:
        raise LabError(f"the lab's namespaces did not come up within {START_SECONDS} s")
    line: str = keeper.stdout.readline().strip()
    if not line.isdigit():
        raise LabError(f"cannot create the lab's namespaces (a container must be privileged): {line}")
    return line


def _sweep() -> None:
    """Remove the folders of labs that ended with their keeper, as in a power cut."""
    for lock in Path(tempfile.gettempdir()).glob(f"{FOLDER_PREFIX}*/owner.lock"):
        with suppress(FileNotFoundError), lock.open() as file:
            if lock.parent.lstat().st_uid == os.geteuid() and try_lock(file.fileno()):
                shutil.rmtree(lock.parent, ignore_errors=True)


@contextmanager
def _children_in(namespace: Path) -> Iterator[None]:
    """Have this thread's children start in a PID namespace.

    `nsenter --pid` would put a process of its own in between, which does not pass signals on.
    """
    try:
        target = namespace.open()
    except FileNotFoundError:
        raise LabError("the lab has ended") from None
    with target, Path("/proc/self/ns/pid").open() as own:
        _set_pid_namespace(target.fileno())
        try:
            yield
        finally:
            _set_pid_namespace(own.fileno())


def _set_pid_namespace(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, CLONE_NEWPID):
        raise LabError(f"cannot enter the lab: {os.strerror(ctypes.get_errno())}")


def _namespace_id(pid: str) -> int:
    return Path(f"/proc/{pid}/ns/pid").stat().st_ino


def _scratch() -> IO[str]:
    return tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace")


def _read(file: IO[str]) -> str:
    file.seek(0)
    return file.read()
