"""The cluster's names in /etc/hosts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from .._files import with_block
from .._names import is_host_name
from .model import Machine

PATH = "/etc/hosts"
_KEPT_AS = "# Before hpcops.azure_rdma, which must keep cluster names off loopback: "


def names_by_address(machines: Sequence[Machine]) -> dict[str, list[str]]:
    """Each machine's listed name, and the name it calls itself, which is how a launcher is known to its workers."""
    uses = Counter(name for machine in machines for name in {machine.name.lower(), machine.hostname.lower()})

    def aliases(machine: Machine) -> list[str]:
        own = machine.hostname.lower()
        usable = is_host_name(own) and not own.startswith("localhost") and uses[own] == 1
        return [machine.hostname] if usable and own != machine.name.lower() else []

    return {machine.address: [machine.name, *aliases(machine)] for machine in machines}


def with_cluster(text: str, machines: Sequence[Machine]) -> str:
    table = names_by_address(machines)
    ours = {name.lower() for names in table.values() for name in names}
    kept = "".join(_off_loopback(line, ours) for line in text.splitlines(keepends=True))
    # First, because the first match wins.
    return with_block(kept, [f"{address} {' '.join(names)}" for address, names in table.items()], path=PATH, first=True)


def conflicts(text: str, machines: Sequence[Machine]) -> Iterator[str]:
    """Other people's lines that give a cluster name another IPv4 address. They are kept, so say so."""
    addresses = {name.lower(): address for address, names in names_by_address(machines).items() for name in names}
    for line in text.splitlines():
        address, *names = line.partition("#")[0].split() or [""]
        for name in names:
            if ":" not in address and addresses.get(name.lower(), address) != address:
                yield f"{PATH} also lists {name} as {address}, not {addresses[name.lower()]}. Remove that line."


def _off_loopback(line: str, ours: set[str]) -> str:
    address, *names = line.partition("#")[0].split() or [""]
    others = [name for name in names if name.lower() not in ours]
    if others == names or not (address.startswith("127.") or address == "::1"):
        return line
    return f"{_KEPT_AS}{line.rstrip()}\n" + (f"{address} {' '.join(others)}\n" if others else "")
