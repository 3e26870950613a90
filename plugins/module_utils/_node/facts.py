"""Everything about one node, observed in one go and without vendor tools."""

from __future__ import annotations

import os
import platform
import resource
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .._cluster.state import ClusterState, read_cluster_state
from .._cluster.status import read_statuses
from .._mpi import Mpi, find_mpis
from .ports import PciAdapter, Port, read_pci_adapters, read_ports
from .sysfs import value
from .system import Cpu, OperatingSystem, read_addresses, read_cpu, read_memory_mb, read_modules, read_os


@dataclass(frozen=True)
class NodeFacts:
    hostname: str
    vm_id: str = ""
    boot_id: str = ""
    architecture: str = "x86_64"
    kernel: str = ""
    python: str = ""
    python_version: str = ""
    os: OperatingSystem = field(default_factory=OperatingSystem)
    cpu: Cpu = field(default_factory=Cpu)
    memory_mb: int = 0
    addresses: dict[str, str] = field(default_factory=dict)
    ports: tuple[Port, ...] = ()
    pci_adapters: tuple[PciAdapter, ...] = ()
    modules: tuple[str, ...] = ()
    # None is unlimited.
    memlock_bytes: int | None = None
    mpis: tuple[Mpi, ...] = ()
    gpus: int = 0
    size: str = ""
    placement_group: str = ""
    interconnect_group: str = ""
    interconnect_subgroup: str = ""
    nvlink_clique: str = ""
    # This VM's last verdict, if it has had one.
    status: str = ""
    cluster: ClusterState = field(default_factory=ClusterState)


def observe(*, job_users: Sequence[str], mpi_root: str | None, with_model: bool) -> NodeFacts:
    system = os.uname()
    memlock = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    vm_id = value(Path("/etc/machine-id"))
    return NodeFacts(
        hostname=system.nodename,
        vm_id=vm_id,
        boot_id=value(Path("/proc/sys/kernel/random/boot_id")),
        architecture=system.machine,
        kernel=system.release,
        python=os.path.realpath("/proc/self/exe"),
        python_version=platform.python_version(),
        os=read_os(),
        cpu=read_cpu(),
        memory_mb=read_memory_mb(),
        addresses=read_addresses(),
        ports=read_ports(),
        pci_adapters=read_pci_adapters(),
        modules=read_modules(),
        memlock_bytes=None if memlock == resource.RLIM_INFINITY else memlock,
        mpis=find_mpis(mpi_root),
        status=read_statuses().get(vm_id, ""),
        cluster=read_cluster_state(job_users, with_model=with_model),
    )
