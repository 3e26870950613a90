"""The processes of a node, and which of them are jobs that must not be disturbed."""

from __future__ import annotations

import os
import pwd
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .sysfs import ROOT, children, value

# The kernel cuts a program's name at 15 characters.
_JOB_PROGRAMS = {
    "slurmstepd": "slurm",
    **dict.fromkeys(("hydra_pmi_proxy", "hydra_bstrap_pr", "mpiexec.hydra", "mpiexec", "mpirun"), "mpi"),
    **dict.fromkeys(("mpirun.openmpi", "mpiexec.openmpi", "orterun", "orted", "prterun", "prted", "mpispawn"), "mpi"),
}
_STAT = re.compile(r"\d+ \((.*)\) (\S) (\d+)(?: \S+){4} (\d+)", re.DOTALL)
_KERNEL_THREAD = 0x00200000
_FIRST_PERSON_UID = 1000
_MOST_JOBS = 8


@dataclass(frozen=True)
class Process:
    folder: Path
    program: str
    parent: int
    uid: int


@dataclass(frozen=True, order=True)
class Job:
    # slurm, mpi, or verbs for any other program that holds an adapter open, such as a NCCL job.
    kind: str
    # No arguments: they may hold secrets.
    program: str
    user: str


def read_processes(root: Path = ROOT) -> list[Process]:
    """Without kernel threads and zombies."""
    processes = []
    for folder in children(root / "proc"):
        stat = _STAT.match(value(folder / "stat")) if folder.name.isdecimal() else None
        if stat and stat[2] != "Z" and not int(stat[4]) & _KERNEL_THREAD:
            try:
                processes.append(Process(folder, stat[1], int(stat[3]), folder.stat().st_uid))
            except OSError:
                continue
    return processes


def running_jobs(processes: Sequence[Process], root: Path = ROOT) -> tuple[Job, ...]:
    has_verbs = bool(children(root / "dev/infiniband"))
    found = {(kind, process.program, process.uid) for process in processes if (kind := _kind(process, has_verbs))}
    return tuple(sorted(Job(kind, program, _user(uid)) for kind, program, uid in found))[:_MOST_JOBS]


def describe_jobs(jobs: Sequence[Job]) -> str:
    return ", ".join(f"{job.program} of {job.user}" for job in jobs)


def _kind(process: Process, has_verbs: bool) -> str:
    # With cgroup v2 an idle slurmd keeps one "slurmstepd infinity" to hold its scope open.
    if process.program == "slurmstepd" and "infinity" in value(process.folder / "cmdline"):
        return ""
    if process.program in _JOB_PROGRAMS:
        return _JOB_PROGRAMS[process.program]
    # Daemons such as ibacm and exporters hold adapters open for ever.
    daemon = process.parent <= 1 and process.uid < _FIRST_PERSON_UID
    return "verbs" if has_verbs and not daemon and _holds_adapter(process) else ""


def _holds_adapter(process: Process) -> bool:
    for descriptor in children(process.folder / "fd"):
        try:
            if os.readlink(descriptor).startswith("/dev/infiniband/uverbs"):
                return True
        except OSError:
            continue
    return False


def _user(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
