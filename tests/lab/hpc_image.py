"""What Azure's HPC images hold, as far as the collection can tell. The facts are from Azure/azhpc-images."""

import json
from pathlib import Path

from lab.mpi import MPI_ROOT
from lab.system import write_file
from lab.units import disable, enable

# The images have these from DOCA, which needs a real adapter.
STACK_PACKAGES = (
    "ibverbs-providers",
    "ibverbs-utils",
    "infiniband-diags",
    "libucx0",
    "perftest",
    "rdma-core",
    "rdmacm-utils",
    "ucx-utils",
)
# Root is left out, as it is there, and Ubuntu's image lifts no limit for services.
LIMITS = {"memlock": "unlimited", "nofile": "1048576", "stack": "unlimited"}
NAMING_RULE = 'ACTION=="add", SUBSYSTEM=="infiniband", PROGRAM="rdma_rename %k NAME_KERNEL"\n'
NAMING_UNITS = ("azure_persistent_rdma_naming.service", "azure_persistent_rdma_naming_monitor.service")
IDLE_UNIT = """\
[Unit]
Description=Stand-in: the lab's adapters have their mlx5_ibN and mlx5_anN names from the start

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=true
"""


def seed_hpc_image(seed: Path) -> None:
    versions = {"IMPI": Path(MPI_ROOT).name}
    write_file(seed / "opt/azurehpc/component_versions.txt", json.dumps(versions, indent=2) + "\n")
    limits = [f"* {kind} {name} {limit}\n" for name, limit in LIMITS.items() for kind in ("hard", "soft")]
    write_file(seed / "etc/security/limits.conf", "".join(limits))
    for module in ("ib_ipoib", "ib_umad"):
        write_file(seed / f"etc/modules-load.d/{module}.conf", f"{module}\n")
    write_file(seed / "etc/udev/rules.d/60-rdma-persistent-naming.rules", NAMING_RULE)
    for name in NAMING_UNITS:
        enable(seed, name, IDLE_UNIT)
    for name in ("firewalld.service", "ufw.service"):
        disable(seed, name)
