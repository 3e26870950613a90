"""Whether nodes can reach each other over InfiniBand, as far as that shows before any traffic."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from .._findings import Finding, Severity
from .._names import natural_sorted
from .facts import NodeFacts
from .ports import MEMBERSHIP_BIT, fabric_ports

_ONE_FABRIC = "Deploy the nodes in one scale set with singlePlacementGroup=true, or select one group with --limit."


def partition_findings(nodes: Mapping[str, NodeFacts], fabric: str) -> list[Finding]:
    """`nodes` are those that should talk to each other, by host. No finding proves nothing: only traffic does."""
    if fabric != "infiniband":
        return []
    findings = _split(nodes, partition_of, "partition-mismatch", "partition")
    findings = findings or _split(nodes, _interconnect, "placement-mismatch", "interconnect group")
    # An interconnect group is the fabric's reach, and may span placement groups.
    spanned = all(map(_interconnect, nodes.values()))
    severity: Severity = "warning" if spanned else "error"
    findings = findings or _split(nodes, _placement, "placement-mismatch", "placement group", severity)
    findings = findings or _split(nodes, _scale_set, "placement-mismatch", "scale set", "warning")
    return findings + _limited_members(nodes)


def partition_of(facts: NodeFacts) -> str:
    """The node's partitions without the membership bit, which plays no part in matching. Empty if it has none."""
    return "+".join(sorted({f"{key & ~MEMBERSHIP_BIT:#06x}" for key in _keys(facts)}))


def _keys(facts: NodeFacts) -> list[int]:
    return [int(port.partition_key, 16) for port in fabric_ports(facts.ports, "infiniband") if port.partition_key]


def _interconnect(facts: NodeFacts) -> str:
    return facts.interconnect_group.lower()


def _placement(facts: NodeFacts) -> str:
    return facts.placement_group.lower()


def _scale_set(facts: NodeFacts) -> str:
    return facts.azure.scale_set.lower() if facts.azure else ""


def _split(
    nodes: Mapping[str, NodeFacts], key: Callable[[NodeFacts], str], code: str, what: str, severity: Severity = "error"
) -> list[Finding]:
    """One finding for each group but the largest. If several are largest, none is more right than another."""
    groups: dict[str, list[str]] = {}
    for host in natural_sorted(nodes):
        if name := key(nodes[host]):
            groups.setdefault(name, []).append(host)
    if len(groups) < 2:
        return []
    first, second, *rest = sorted(groups, key=lambda name: -len(groups[name]))
    largest = len(groups[first])
    reach = "RDMA does not cross" if severity == "error" else "RDMA may not cross"
    findings = []
    for name in (first, second, *rest)[0 if len(groups[second]) == largest else 1 :]:
        other = second if name == first else first
        cause = (
            f"In {what} {name}, while {groups[other][0]} is in {other}. {reach} between the {len(groups)} {what}s, "
            f"and the largest holds {largest} of {len(nodes)} nodes: that is the largest job that is sure to fit."
        )
        findings.append(Finding(code, severity, tuple(groups[name]), cause, _ONE_FABRIC))
    return findings


def _limited_members(nodes: Mapping[str, NodeFacts]) -> list[Finding]:
    limited = [host for host, facts in nodes.items() if any(not key & MEMBERSHIP_BIT for key in _keys(facts))]
    if len(limited) < 2:
        return []
    cause = "These nodes are only limited members of their partition, and two limited members cannot talk."
    step = "Ask whoever runs the subnet manager for full membership."
    return [Finding("partition-limited", "error", tuple(natural_sorted(limited)), cause, step, "unknown")]
