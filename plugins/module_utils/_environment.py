"""The environment of a rank, worked out on the node where it runs, with a reason for each variable."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ._mpi import Mpi
from ._node.ports import Port

PROVIDERS = {"infiniband": "mlx", "roce": "verbs;ofi_rxm", "soft_roce": "verbs;ofi_rxm", "tcp": "tcp"}
SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH")


@dataclass(frozen=True)
class Variable:
    name: str
    value: str
    reason: str


def mpi_variables(mpi: Mpi) -> list[Variable]:
    """What makes this MPI run at all. Those in SEARCH_PATHS go in front of the present value."""
    variables = [Variable("PATH", os.path.dirname(mpi.launcher), "the MPI's programs")]
    if mpi.library_path:
        variables.append(Variable("LD_LIBRARY_PATH", ":".join(mpi.library_path), "the MPI's libraries"))
    if mpi.kind == "intel":
        variables.append(Variable("I_MPI_ROOT", mpi.root, "where Intel MPI finds its tuning files"))
    if mpi.provider_path:
        variables.append(Variable("FI_PROVIDER_PATH", mpi.provider_path, "the providers that came with this MPI"))
    return variables


def fabric_variables(kind: str, fabric: str, ports: Sequence[Port]) -> list[Variable]:
    """What ties an MPI to `ports`, which are this node's own, so that it fails instead of falling back to TCP."""
    variables = []
    if kind == "intel":
        variables.append(Variable("I_MPI_FABRICS", "shm:ofi", "shared memory inside a node, libfabric between nodes"))
        variables.append(Variable("FI_PROVIDER", PROVIDERS[fabric], "named, so that nothing falls back silently"))
        if ports and fabric != "infiniband":
            variables.append(Variable("FI_VERBS_IFACE", ports[0].netdev, "this node's own RDMA interface"))
    elif fabric == "tcp":
        variables.append(Variable("OMPI_MCA_pml", "ob1", "no RDMA stack is in use"))
        variables.append(Variable("OMPI_MCA_btl", "self,vader,tcp", "no RDMA stack is in use"))
    else:
        variables.append(Variable("OMPI_MCA_pml", "ucx", "named, so that nothing falls back silently"))
    if ports and (fabric == "infiniband" or kind == "openmpi"):
        variables.append(Variable("UCX_TLS", "rc,sm,self", "UCX would choose TCP by itself"))
        variables.append(Variable("UCX_NET_DEVICES", ",".join(port.name for port in ports), "this node's own ports"))
    return variables


def applied(variables: Sequence[Variable], present: Mapping[str, str]) -> dict[str, str]:
    """The environment `present` with ours added. What the user has set wins."""
    environment = dict(present)
    for variable in variables:
        if variable.name in SEARCH_PATHS:
            environment[variable.name] = ":".join(filter(None, (variable.value, present.get(variable.name))))
        else:
            environment.setdefault(variable.name, variable.value)
    return environment
