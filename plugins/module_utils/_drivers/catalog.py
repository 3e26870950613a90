"""The modules and packages that each fabric needs, and the systems on which they can be installed."""

from __future__ import annotations

from dataclasses import dataclass

from .._node.system import OperatingSystem

NEEDED_MODULES = {
    "infiniband": ("mlx5_ib", "ib_uverbs", "rdma_ucm"),
    # Any maker's adapter: the kernel loads its driver when it finds it.
    "roce": ("ib_uverbs", "rdma_ucm"),
    "soft_roce": ("rdma_rxe", "ib_uverbs", "rdma_ucm"),
}
_VERBS = {
    "debian": ("rdma-core", "ibverbs-providers", "ibverbs-utils", "rdmacm-utils", "iproute2", "kmod"),
    "redhat": ("rdma-core", "libibverbs", "libibverbs-utils", "librdmacm-utils", "iproute", "kmod"),
}
# Intel MPI's mlx provider and Open MPI both run on UCX.
_FOR_ADAPTERS = {
    "debian": ("infiniband-diags", "perftest", "libucx0", "ucx-utils"),
    "redhat": ("infiniband-diags", "perftest", "ucx", "ucx-ib", "ucx-rdmacm"),
}
_ADVICE = {
    "azurelinux": "tdnf install rdma-core libibverbs libibverbs-utils librdmacm-utils ucx ucx-ib ucx-ib-mlx5",
    "sles": "zypper install rdma-core libibverbs libibverbs-utils libmlx5-1 librdmacm-utils libucp0",
}


@dataclass(frozen=True)
class System:
    # Its folder in NVIDIA's repository.
    doca_label: str
    # The release in Microsoft's HPC image for the system, where there is one.
    doca_version: str
    # Brings the guest agent its IPoIB address. Ubuntu's Azure kernel comes with it.
    kvp_daemon: str = ""


_SYSTEMS = {
    "ubuntu 22.04": System("ubuntu22.04", "3.2.1"),
    "ubuntu 24.04": System("ubuntu24.04", "3.2.3"),
    "debian 12": System("debian12", "3.2.1", "hyperv-daemons"),
    "el 8": System("rhel8", "3.2.1", "hypervkvpd"),
    "el 9": System("rhel9", "3.2.2", "hypervkvpd"),
}


def system_name(os: OperatingSystem) -> str:
    enterprise = os.id in ("almalinux", "rocky", "rhel")
    return f"el {os.version.partition('.')[0]}" if enterprise else f"{os.id} {os.version}".strip()


def known_system(os: OperatingSystem) -> System | None:
    return _SYSTEMS.get(system_name(os))


def inbox_packages(family: str, fabric: str) -> tuple[str, ...]:
    return _VERBS[family] + (() if fabric == "soft_roce" else _FOR_ADAPTERS[family])


def install_advice(os: OperatingSystem, fabric: str) -> str:
    """For a system on which nothing is installed for the admin."""
    if os.id in _ADVICE:
        return f"Run `{_ADVICE[os.id]}`"
    if os.family:
        return f"Install {' '.join(inbox_packages(os.family, fabric))}"
    return "Install the distribution's rdma-core, libibverbs with its providers, librdmacm and UCX"


def module_packages(os: OperatingSystem, release: str) -> tuple[str, ...]:
    """Where a distribution keeps the modules that its kernel package leaves out. Debian leaves none out."""
    if os.id == "ubuntu":
        return (f"linux-modules-extra-{release}",)
    return (f"kernel-modules-{release}", f"kernel-modules-extra-{release}") if os.family == "redhat" else ()


def headers_package(os: OperatingSystem, release: str) -> str:
    return f"linux-headers-{release}" if os.family == "debian" else f"kernel-devel-{release}"
