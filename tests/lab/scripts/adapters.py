"""Runs on a guest at each boot: makes Soft-RoCE devices, and has sysfs show them as Mellanox adapters.

libibverbs and UCX ask the kernel, and still see Ethernet. Intel MPI and the collection read sysfs.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

VIEW = Path("/run/lab-adapters")
# See words.py.
WORDS = Path("/run/lab-words")
REAL_DEVICES = Path("/sys/devices/virtual/infiniband")
ROCE_PORT = 4791
ERROR_COUNTERS = (
    "excessive_buffer_overrun_errors",
    "link_error_recovery",
    "local_link_integrity_errors",
    "port_rcv_errors",
    "port_xmit_discards",
    "symbol_error",
)

Entries = dict[str, str | Path]


def batch(program: str, lines: list[str]) -> None:
    subprocess.run([program, "-batch", "-"], input="\n".join([*lines, ""]), text=True, check=True)


def fill(folder: Path, entries: Entries) -> None:
    """Text makes a file, and a Path a link."""
    for name, content in entries.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        else:
            path.write_text(f"{content}\n")


def mirror(real: Path, folder: Path, own: Entries, without: tuple[str, ...] = ()) -> None:
    """Fill `folder` with `own`, and with links to the other entries of `real`."""
    taken = {*without, *(name.partition("/")[0] for name in own)}
    fill(folder, {entry.name: entry.resolve() for entry in real.iterdir() if entry.name not in taken} | own)


def cover(real: Path, folder: Path) -> None:
    subprocess.run(["mount", "--bind", folder, real], check=True)


def count_rdma_bytes(device: str, netdev: str) -> Entries:
    """Soft-RoCE counts no bytes, so its packets alone are copied to interfaces that count and drop them."""
    links, filters = [], [f"qdisc add dev {netdev} clsact"]
    for sink, hook in ((f"tx-{device}", "egress"), (f"rx-{device}", "ingress")):
        links += [f"link add {sink} type dummy", f"link set {sink} addrgenmode none", f"link set {sink} up"]
        copy = f"flower ip_proto udp dst_port {ROCE_PORT} action mirred egress mirror dev {sink}"
        filters += [f"filter add dev {netdev} {hook} protocol {protocol} {copy}" for protocol in ("ip", "ipv6")]
    batch("ip", links)
    batch("tc", filters)
    real = REAL_DEVICES / device / "ports/1/hw_counters"
    return {
        "port_xmit_data": WORDS / f"tx-{device}",
        "port_rcv_data": WORDS / f"rx-{device}",
        "port_xmit_packets": real / "sent_pkts",
        "port_rcv_packets": real / "rcvd_pkts",
        "link_downed": real / "link_downed",
        **dict.fromkeys(ERROR_COUNTERS, "0"),
    }


def pair_with_synthetic_interface(slot: Path, interface: str) -> None:
    """Accelerated networking is told by its interface, whose master is Hyper-V's."""
    batch("ip", [f"link add {interface} type dummy"])
    fill(slot, {f"net/{interface}/dev_port": "0"})
    fill(VIEW, {"drivers/hv_netvsc/bind": "", "netvsc/device/driver": VIEW / "drivers/hv_netvsc"})
    real = Path("/sys/devices/virtual/net", interface)
    kept = VIEW / "net" / f"{interface}.real"
    kept.mkdir(parents=True)
    cover(kept, real)
    subprocess.run(["mount", "--make-private", kept], check=True)
    mirror(kept, VIEW / "net" / interface, {"master": VIEW / "netvsc"})
    cover(real, VIEW / "net" / interface)


def add(adapter: dict[str, Any]) -> None:
    name, slot = adapter["name"], VIEW / "slots" / adapter["pci_address"]
    subprocess.run(["rdma", "link", "add", name, "type", "rxe", "netdev", adapter["netdev"]], check=True)
    fill(slot, {**adapter["pci"], "driver": Path("/sys/bus/pci/drivers/mlx5_core")})
    real, shown = REAL_DEVICES / name, VIEW / "infiniband" / name
    # `parent` is what tells Soft-RoCE from hardware.
    mirror(real, shown, {**adapter["device"], "device": slot}, without=("parent", "ports"))
    mirror(real / "ports/1", shown / "ports/1", adapter["port"], without=("hw_counters",))
    fill(shown / "ports/1/counters", count_rdma_bytes(name, adapter["netdev"]))
    if adapter["accelerates_as"]:
        pair_with_synthetic_interface(slot, adapter["accelerates_as"])


def main() -> None:
    for adapter in json.loads(Path(sys.argv[1]).read_text()):
        add(adapter)
    bus = Path("/sys/bus/pci/devices")
    mirror(bus, VIEW / "pci", {slot.name: slot for slot in (VIEW / "slots").iterdir()})
    cover(bus, VIEW / "pci")
    cover(Path("/sys/class/infiniband"), VIEW / "infiniband")


if __name__ == "__main__":
    main()
