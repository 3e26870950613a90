"""Whether a node can carry RDMA traffic at all. `drivers`, `health`, `validate` and rdma-run all ask here."""

from __future__ import annotations

from collections.abc import Sequence

from .._findings import Finding
from .ports import Port, fabric_ports


def port_findings(host: str, ports: Sequence[Port], fabric: str) -> list[Finding]:
    if fabric == "tcp":
        return []
    own = fabric_ports(ports, fabric)
    if not own:
        cause = f"There is no {fabric} port."
        step = "Run hpcops.azure_rdma.drivers, or set azure_rdma_has_adapter: false if this node needs no adapter."
        return [Finding("adapter-missing", "error", (host,), cause, step)]
    return [
        Finding("port-down", "error", (host,), f"Port {port.name} is {port.state}.", "Bring the link up.")
        for port in own
        if not port.active
    ]


def memlock_findings(host: str, memlock_bytes: int | None, where: str) -> list[Finding]:
    """`where` says whose limit it is, such as "logins of rdmajob"."""
    if memlock_bytes is None:
        return []
    cause = f"Locked memory is limited to {memlock_bytes // 1024} KiB for {where}."
    return [Finding("memlock-limited", "error", (host,), cause, "Run hpcops.azure_rdma.drivers and log in again.")]
