"""The operating system, processors and addresses of a node."""

from __future__ import annotations

import fcntl
import os
import re
import socket
from dataclasses import dataclass
from pathlib import Path

from .sysfs import ROOT, children, value

_FAMILIES = {"debian": "debian", "ubuntu": "debian", "rhel": "redhat", "centos": "redhat", "fedora": "redhat"}
_RDMA_MODULE = re.compile(
    r"^((?:ib_|rdma|iw_|mlx|mana|hv_network_direct|nv_peer|nvidia|amdgpu|gdrdrv|knem|xpmem|rpcrdma|sunrpc)\S*) ",
    re.MULTILINE,
)
_UNIT_FOLDERS = ("etc/systemd/system", "usr/lib/systemd/system", "lib/systemd/system")
_SIOCGIFADDR = 0x8915


@dataclass(frozen=True)
class OperatingSystem:
    id: str = ""
    version: str = ""
    # debian, redhat, azurelinux, or empty for any other.
    family: str = ""
    systemd: bool = False


@dataclass(frozen=True)
class Cpu:
    model: str = ""
    threads: int = 1
    cores: int = 1
    sockets: int = 1
    numa_nodes: int = 1


def read_os(root: Path = ROOT) -> OperatingSystem:
    release = dict(re.findall(r"""^(\w+)=["']?(.*?)["']?$""", value(root / "etc/os-release"), re.MULTILINE))
    lineage = [release.get("ID", ""), *release.get("ID_LIKE", "").split()]
    # Azure Linux 3 names no relative and has tdnf. A release that names one is of that family.
    own_family = "azurelinux" if lineage[0] == "azurelinux" else ""
    return OperatingSystem(
        id=lineage[0],
        version=release.get("VERSION_ID", ""),
        family=next((_FAMILIES[name] for name in lineage if name in _FAMILIES), own_family),
        systemd=os.path.isdir(root / "run/systemd/system"),
    )


def has_unit(name: str, root: Path = ROOT) -> bool:
    return any(os.path.exists(root / folder / name) for folder in _UNIT_FOLDERS)


def read_cpu(root: Path = ROOT) -> Cpu:
    threads = [
        (value(topology / "physical_package_id"), value(topology / "thread_siblings_list"))
        for topology in (root / "sys/devices/system/cpu").glob("cpu[0-9]*/topology")
    ]
    first = dict(re.findall(r"^(.+?)\s*: (.*)$", value(root / "proc/cpuinfo").partition("\n\n")[0], re.MULTILINE))
    numa = [node for node in children(root / "sys/devices/system/node") if value(node / "cpulist")]
    return Cpu(
        # Arm kernels print no model name.
        model=first.get("model name")
        or " ".join(first.get(key, "") for key in ("CPU implementer", "CPU part")).strip(),
        threads=len(threads) or 1,
        cores=len(set(threads)) or 1,
        sockets=len({package for package, _ in threads}) or 1,
        numa_nodes=len(numa) or 1,
    )


def read_memory_mb(root: Path = ROOT) -> int:
    total = re.search(r"MemTotal:\s+(\d+)", value(root / "proc/meminfo"))
    return int(total.group(1)) // 1024 if total else 0


def read_modules(root: Path = ROOT) -> tuple[str, ...]:
    """The loaded modules that bear on RDMA."""
    return tuple(sorted(_RDMA_MODULE.findall(value(root / "proc/modules"))))


def read_addresses() -> dict[str, str]:
    """The IPv4 address of each interface but loopback. The interface of the default route comes first."""
    routes = [line.split() for line in value(Path("/proc/net/route")).splitlines()[1:]]
    default = [route[0] for route in sorted(routes, key=lambda route: int(route[6])) if route[7] == "00000000"]
    addresses = {}
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        for name in dict.fromkeys(default + [name for _, name in socket.if_nameindex() if name != "lo"]):
            try:
                answer = fcntl.ioctl(handle, _SIOCGIFADDR, name.encode().ljust(40, b"\0"))
            except OSError:
                continue
            addresses[name] = socket.inet_ntoa(answer[20:24])
    return addresses
