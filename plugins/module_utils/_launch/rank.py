"""Stands between the launcher's proxy and one rank of a benchmark. It starts once per rank, so it imports little."""

from __future__ import annotations

import json
import os
import signal
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._environment import NODE_SPECIFIC, applied, fabric_variables, mpi_variables, without_defaults
from .._mpi import Mpi
from .._node.ports import Port, fabric_ports, read_ports
from .._node.sysfs import value
from .counters import rise, sent_bytes
from .records import RankRecord

# In the run's folder on each node: the fabric, the MPI and that node's extra environment.
NODE_FILE = "node.json"
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
TRANSPORT_VARIABLES = (
    "FI_PROVIDER",
    "I_MPI_OFI_PROVIDER",
    "UCX_TLS",
    "UCX_NET_DEVICES",
    "OMPI_MCA_pml",
    "OMPI_MCA_btl",
)

_RANK_VARIABLES = ("PMI_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID")
_PROXIES = ("hydra_pmi_proxy", "orted", "prted")
_WATCH_SECONDS = 0.25


def run_rank(folder: Path, token: str, seconds: int, slots: str, program: Sequence[str]) -> int:
    """`slots` holds, by rank, the position of its port among its node's own; the last holds for all later ranks."""
    node = json.loads((folder / NODE_FILE).read_text())
    rank = int(next(filter(None, map(os.environ.get, _RANK_VARIABLES))))
    positions = slots.split(",")
    ports = fabric_ports(read_ports(counters=False), node["fabric"])[int(positions[min(rank, len(positions) - 1)]) :][
        :1
    ]
    environment = rank_environment(node, ports, os.environ)
    settings = {name: environment[name] for name in TRANSPORT_VARIABLES if name in environment}
    record = RankRecord(rank, os.uname().nodename, value(BOOT_ID), ports[0].name if ports else "", settings)
    _say(record.line())
    if ports and os.environ.get("MPI_LOCALNRANKS", os.environ.get("OMPI_COMM_WORLD_LOCAL_SIZE", "1")) == "1":
        _move_near(ports[0])
    before = sent_bytes(ports[0]) if ports else None
    status = supervise(program, environment, seconds, orphan_note(folder, token))
    _say(replace(record, status=status, sent_bytes=rise(before, sent_bytes(ports[0]) if ports else None)).line())
    return status


def rank_environment(node: Mapping[str, Any], ports: Sequence[Port], inherited: Mapping[str, str]) -> dict[str, str]:
    """The admin's extra variables win, then the login's, then ours. Only the choice of port is not the login's."""
    login = {name: text for name, text in without_defaults(inherited).items() if name not in NODE_SPECIFIC}
    mpi = Mpi(**node["mpi"])
    ours = mpi_variables(mpi) + fabric_variables(mpi.kind, node["fabric"], ports)
    return applied(ours, {**node["defaults"], **login, **node["extra"]})


def orphan_note(folder: Path, token: str) -> Path:
    """Exists if a rank of that launch saw its proxy die."""
    return folder / f"{token}orphaned"


def supervise(program: Sequence[str], environment: Mapping[str, str], seconds: int, note: Path) -> int:
    """Run the rank so that it outlives neither its proxy nor the deadline, even when the launcher is out of reach."""
    proxy = os.getppid()
    watched = {signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
    signal.pthread_sigmask(signal.SIG_BLOCK, watched)
    child = os.fork()
    if not child:
        _become(program, environment, seconds)
    while True:
        caught = signal.sigtimedwait(watched, _WATCH_SECONDS)
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            break
        if os.getppid() != proxy:
            os.kill(child, signal.SIGKILL)
            note.touch()
        elif caught and caught.si_signo != signal.SIGCHLD:
            os.kill(child, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(status)
    # A proxy that has lost its launcher would wait for it for ever.
    if code == -signal.SIGALRM and os.getppid() == proxy and value(Path(f"/proc/{proxy}/comm")) in _PROXIES:
        os.kill(proxy, signal.SIGKILL)
    return code if code >= 0 else 128 - code


def _move_near(port: Port) -> None:
    """A healthy adapter reads as a slow one from the far side of the machine."""
    cpus = Path(f"/sys/devices/system/node/node{port.numa_node}").glob("cpu[0-9]*")
    if near := {int(cpu.name[3:]) for cpu in cpus} & os.sched_getaffinity(0):
        os.sched_setaffinity(0, near)


def _become(program: Sequence[str], environment: Mapping[str, str], seconds: int) -> None:
    try:
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        for number in (signal.SIGPIPE, signal.SIGALRM):
            signal.signal(number, signal.SIG_DFL)
        # The alarm survives exec, so it holds even if this wrapper is killed.
        signal.alarm(seconds)
        os.execvpe(program[0], list(program), environment)
    except OSError as error:
        _say(f"Cannot run {program[0]}: {error.strerror}")
    finally:
        os._exit(127)


def _say(line: str) -> None:
    # In one write and on stderr, so that it cannot break a line of the benchmark's tables.
    os.write(2, f"{line}\n".encode())
