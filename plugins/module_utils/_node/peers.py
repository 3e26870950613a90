"""Nodes that have fewer or slower links than others with the same hardware."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from .._azure.sizes import find_size
from .._findings import Finding
from .facts import NodeFacts
from .ports import Port, fabric_ports
from .readiness import ASK_AZURE


def peer_findings(nodes: Mapping[str, NodeFacts], fabric: str) -> list[Finding]:
    """Where the size table cannot say how many adapters a node should have and how fast, its like can."""
    if fabric not in ("infiniband", "roce"):
        return []
    ports = {host: fabric_ports(facts.ports, fabric) for host, facts in nodes.items()}
    best: dict[object, tuple[int, float]] = {}
    for host, facts in nodes.items():
        count, rate = best.get(_hardware(facts), (0, 0.0))
        rates = [port.rate_gbps for port in ports[host] if port.active]
        best[_hardware(facts)] = (max(count, len(ports[host])), max([rate, *rates]))
    return [
        finding
        for host, facts in nodes.items()
        if ports[host]
        for finding in _shortfalls(host, facts, ports[host], *best[_hardware(facts)])
    ]


def _hardware(facts: NodeFacts) -> object:
    """Not the size's name, which a node lacks when the metadata service fails."""
    return facts.cpu.model, facts.cpu.threads, facts.gpu_vendor, frozenset(one.device for one in facts.pci_adapters)


def _shortfalls(host: str, facts: NodeFacts, ports: list[Port], count: int, rate: float) -> Iterator[Finding]:
    size = find_size(facts.size)

    def finding(code: str, cause: str) -> Finding:
        if facts.azure:
            return Finding(code, "error", (host,), cause, ASK_AZURE, "azure")
        return Finding(
            code, "warning", (host,), cause, "Check its adapters and cables, unless that is meant.", "unknown"
        )

    present = max(len(ports), len(facts.pci_adapters))
    if not size and present < count:
        yield finding("adapter-missing", f"It has {present} RDMA ports, where nodes of the same kind have {count}.")
    # A port that is slower than its own node's others has its finding already.
    own = max((port.rate_gbps for port in ports if port.active), default=rate)
    if own < rate and (not size or 0 < size.lowest_rate_gbps <= own):
        yield finding("link-degraded", f"Its ports run at {own:g} Gb/s, where nodes of the same kind have {rate:g}.")
