"""python -m lab run light|rdma|azure [options] -- COMMAND..."""

import argparse
import random
import signal
import subprocess
import sys
from contextlib import AbstractContextManager, suppress
from types import FrameType
from typing import NoReturn

from lab.azure import azure_guests
from lab.base import Lab
from lab.guests import rdma_guests
from lab.light import LightLab, light_hosts
from lab.system import LabError, say
from lab.tree import DEBIAN_RELEASES

LINK_MBIT = 1000
SLOW_MBIT = 200
GRACE_SECONDS = 5
LAB_FAILED = 125  # as env(1) and timeout(1) do, to stay clear of the command's own statuses
SIGNALLED = 128


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m lab", description="Run a command in a disposable cluster.")
    run = parser.add_subparsers(required=True, dest="verb").add_parser("run", usage=__doc__)
    run.add_argument("kind", choices=["light", "rdma", "azure"])
    run.add_argument("--hosts", type=int, metavar="N", help="default: 4 light hosts or 2 guests")
    run.add_argument("--release", choices=DEBIAN_RELEASES, help="default: the machine's own")
    run.add_argument("--fault", choices=["slow-host"], help="shape every link, and make one host slow (light only)")
    run.add_argument("--mpi", action="store_true", help="start with Intel MPI in place, as azure always does")
    run.add_argument("--login", choices=["root", "admin"], default="root", help="Ansible's user")
    split = argv.index("--") if "--" in argv else len(argv)
    options = parser.parse_args(argv[:split])
    options.command = argv[split + 1 :]
    if not options.command:
        run.error("give the command after --")
    if options.fault and options.kind != "light":
        run.error("--fault needs light hosts")
    if options.hosts is None:
        options.hosts = 4 if options.kind == "light" else 2
    return options


def start(options: argparse.Namespace) -> AbstractContextManager[Lab]:
    if options.kind == "azure":
        return azure_guests(options.hosts, release=options.release, login=options.login)
    if options.kind == "rdma":
        return rdma_guests(options.hosts, release=options.release, mpi=options.mpi, login=options.login)
    return light_hosts(options.hosts, release=options.release, mpi=options.mpi, login=options.login)


def slow_one_host(lab: LightLab) -> None:
    victim = random.choice(lab.hosts)
    for host in lab.hosts:
        lab.shape(host, SLOW_MBIT if host == victim else LINK_MBIT)
    say(f"{victim} is the slow host: it sends at {SLOW_MBIT} Mbit/s, the others at {LINK_MBIT}")


def run_command(lab: Lab, command: list[str]) -> int:
    child = lab.popen(command)
    try:
        status = child.wait()
    finally:
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(GRACE_SECONDS)
    return status if status >= 0 else SIGNALLED - status


def leave(number: int, _frame: FrameType | None) -> NoReturn:
    sys.exit(SIGNALLED + number)


def main() -> int:
    options = parse(sys.argv[1:])
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, leave)
    try:
        with start(options) as lab:
            say(f"up: {' '.join(lab.hosts)}")
            if options.fault and isinstance(lab, LightLab):
                slow_one_host(lab)
            return run_command(lab, options.command)
    except LabError as error:
        say(str(error))
        return LAB_FAILED


if __name__ == "__main__":
    sys.exit(main())
