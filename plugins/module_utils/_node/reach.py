"""The one rule for which nodes share an InfiniBand fabric. `health`, `validate` and placement all ask here."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from .ports import Port, joined_partitions


class Placed(Protocol):
    """A node's facts, or its entry in the cluster model."""

    @property
    def ports(self) -> Sequence[Port]: ...

    @property
    def placement_group(self) -> str: ...

    @property
    def interconnect_group(self) -> str: ...


class Marks(NamedTuple):
    """Nodes are apart when any of these differs. Each reads like "placement group a", and is empty if unknown."""

    key: str = ""
    # An interconnect group is the fabric's reach, and may span placement groups. Without one, a placement group is.
    group: str = ""
    top_switch: str = ""


def marks_of(nodes: Mapping[str, Placed], fabric: str) -> dict[str, Marks]:
    # The other fabrics go wherever the Ethernet goes.
    if fabric != "infiniband":
        return dict.fromkeys(nodes, Marks())
    around = _interconnect_groups(nodes.values())
    marks = {}
    for name, node in nodes.items():
        placement = node.placement_group.lower()
        interconnect = node.interconnect_group.lower() or around.get(placement, "")
        group = labelled("interconnect group", interconnect) or labelled("placement group", placement)
        marks[name] = Marks(labelled("partition key", joined_partitions(node.ports)), group)
    return marks


def grouped(marks: Mapping[str, Marks]) -> dict[Marks, list[str]]:
    """The names in each partition, in their given order. One that lacks a mark joins others if it is clear which."""
    homes = _homes(set(marks.values()))
    groups: dict[Marks, list[str]] = {}
    for name, own in marks.items():
        groups.setdefault(homes[own], []).append(name)
    return groups


def labelled(label: str, value: str) -> str:
    return f"{label} {value}" if value else ""


def _interconnect_groups(nodes: Iterable[Placed]) -> dict[str, str]:
    """By placement group, for its members whose metadata service is too old to tell."""
    seen: dict[str, set[str]] = {}
    for node in nodes:
        if node.placement_group and node.interconnect_group:
            seen.setdefault(node.placement_group.lower(), set()).add(node.interconnect_group.lower())
    return {placement: groups.pop() for placement, groups in seen.items() if len(groups) == 1}


def _homes(seen: set[Marks]) -> dict[Marks, Marks]:
    """For each set of marks, the one fullest set that agrees with it, or else itself."""
    values = [set(filter(None, column)) for column in zip(*seen)]
    if all(len(known) <= 1 for known in values):
        return dict.fromkeys(seen, Marks(*("".join(known) for known in values)))
    shapes = {tuple(map(bool, marks)) for marks in seen}
    fuller: dict[Marks, set[Marks]] = {marks: set() for marks in seen}
    for marks in seen:
        for shape in shapes:
            part = Marks(*(value if known else "" for value, known in zip(marks, shape)))
            if part != marks and part in seen:
                fuller[part].add(marks)
    fullest = {marks: [other for other in others if not fuller[other]] for marks, others in fuller.items()}
    return {marks: others[0] if len(others) == 1 else marks for marks, others in fullest.items()}
