"""Which machines can reach each other over RDMA, as far as can be told without traffic."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from .._cluster.model import Machine
from .._names import natural_key
from .._node.ports import joined_partitions

# Tops the switches of a source that cannot tell whether they are linked, such as labels.
ASSUMED_ROOT = "fabric"
_MARKS = ("partition key", "placement group", "interconnect group", "top switch")
_Marks = tuple[str, ...]


@dataclass(frozen=True)
class Partition:
    # What sets it apart, for people to read. Empty if nothing is known.
    marks: str
    # In natural order.
    machines: tuple[Machine, ...]


def partitions(machines: Iterable[Machine], fabric: str) -> list[Partition]:
    """Machines are apart when any mark differs. One that lacks a mark joins others only if there is no doubt which."""
    marked = [(machine, _marks(machine, fabric)) for machine in sorted(machines, key=lambda m: natural_key(m.name))]
    homes = _homes({marks for _, marks in marked})
    members: dict[_Marks, list[Machine]] = {}
    for machine, marks in marked:
        members.setdefault(homes[marks], []).append(machine)
    return [
        Partition(", ".join(f"{name} {value}" for name, value in zip(_MARKS, marks) if value), tuple(inside))
        for marks, inside in members.items()
    ]


def _marks(machine: Machine, fabric: str) -> _Marks:
    top = machine.switches[-1] if machine.switches and machine.switches[-1] != ASSUMED_ROOT else ""
    # The other fabrics go wherever the Ethernet goes.
    if fabric != "infiniband":
        return "", "", "", top
    return joined_partitions(machine.ports), machine.placement_group.lower(), machine.interconnect_group.lower(), top


def _homes(seen: set[_Marks]) -> dict[_Marks, _Marks]:
    """For each set of marks, the one fullest set that agrees with it, or else itself."""
    shapes = {tuple(map(bool, marks)) for marks in seen}
    fuller: dict[_Marks, set[_Marks]] = {marks: set() for marks in seen}
    for marks in seen:
        for shape in shapes:
            part = tuple(value if known else "" for value, known in zip(marks, shape))
            if part != marks and part in seen:
                fuller[part].add(marks)
    fullest = {marks: [other for other in others if not fuller[other]] for marks, others in fuller.items()}
    return {marks: others[0] if len(others) == 1 else marks for marks, others in fullest.items()}
