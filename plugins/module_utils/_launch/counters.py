"""Proof that traffic went through an RDMA port. Speed proves nothing: TCP can be the faster of the two."""

from __future__ import annotations

from pathlib import Path

from .._node.ports import Port
from .._node.sysfs import ROOT, children, number

_WORD_BYTES = 4
_PATH_MTUS = (4096, 2048, 1024, 512, 256)
# What Soft-RoCE keeps free for its headers when it fits a path MTU into the interface's.
_ROCE_HEADER_BYTES = 96


def sent_bytes(port: Port, root: Path = ROOT) -> int | None:
    """A running total of what the port has sent by RDMA; only differences mean anything. None if it keeps none."""
    device = root / "sys/class/infiniband" / port.device
    folder = device / "ports" / str(port.number)
    words = number(folder / "counters/port_xmit_data")
    if words is not None:
        return words * _WORD_BYTES - (_ipoib_bytes(device, port) if port.link_layer == "InfiniBand" else 0)
    # Soft-RoCE counts only packets. Taken as full, they still cannot reach a payload that went another way.
    packets = number(folder / "hw_counters/sent_pkts")
    room = (number(root / "sys/class/net" / port.netdev / "mtu") or 0) - _ROCE_HEADER_BYTES
    return None if packets is None else packets * next((mtu for mtu in _PATH_MTUS if mtu <= room), _PATH_MTUS[-1])


def rise(before: int | None, after: int | None) -> int | None:
    return None if before is None or after is None else max(0, after - before)


def _ipoib_bytes(device: Path, port: Port) -> int:
    """TCP over InfiniBand moves the same counter. A port has an interface for each partition."""
    own = [net for net in children(device / "device/net") if (number(net / "dev_port") or 0) == port.number - 1]
    return sum(number(net / "statistics/tx_bytes") or 0 for net in own)
