"""The cluster's names in /etc/hosts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from .._files import BEGIN, read_text, with_block
from .._names import is_host_name
from .._node.commands import output_of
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


def wanted_text(machines: Sequence[Machine]) -> str:
    text = read_text(PATH)
    # Only before our block is there can DNS still say what this node's full name is.
    return with_cluster(text, machines, "" if BEGIN in text else (output_of(["hostname", "--fqdn"])).strip())


def with_cluster(text: str, machines: Sequence[Machine], own_full_name: str = "") -> str:
    table = names_by_address(machines)
    full = _full_names(f"{text}\n127.0.0.1 {own_full_name}", table)
    table = {address: [*full.get(address, []), *names] for address, names in table.items()}
    ours = {name.lower() for names in table.values() for name in names}
    kept = "".join(_off_loopback(line, ours) for line in text.splitlines(keepends=True))
    # First, because the first match wins.
    return with_block(kept, [f"{address} {' '.join(names)}" for address, names in table.items()], path=PATH, first=True)


def conflicts(text: str, machines: Sequence[Machine]) -> Iterator[str]:
    """Other people's lines that give a cluster name another IPv4 address. They are kept, so say so."""
    addresses = {name.lower(): address for address, names in names_by_address(machines).items() for name in names}
    for line in text.splitlines():
        address, names = _entry(line)
        for name in names:
            if ":" not in address and addresses.get(name.lower(), address) != address:
                yield f"{PATH} also lists {name} as {address}, not {addresses[name.lower()]}. Remove that line."


def _full_names(text: str, table: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Names with a domain that the file gives our machines. They go first, or `hostname -f` and Kerberos break."""
    addresses = {name.lower(): address for address, names in table.items() for name in names}
    found: dict[str, list[str]] = {}
    for line in text.splitlines():
        address, names = _entry(line)
        for name in names:
            home = addresses.get(name.lower().partition(".")[0])
            new = home and name.lower() not in addresses and is_host_name(name)
            if home and new and (address == home or _is_loopback(address)):
                found.setdefault(home, []).append(name)
                addresses[name.lower()] = home
    return found


def _off_loopback(line: str, ours: set[str]) -> str:
    address, names = _entry(line)
    others = [name for name in names if name.lower() not in ours]
    if others == names or not _is_loopback(address):
        return line
    return f"{_KEPT_AS}{line.rstrip()}\n" + (f"{address} {' '.join(others)}\n" if others else "")


def _entry(line: str) -> tuple[str, list[str]]:
    address, *names = line.partition("#")[0].split() or [""]
    return address, names


def _is_loopback(address: str) -> bool:
    return address.startswith("127.") or address == "::1"
