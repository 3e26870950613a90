"""Why a machine cannot take part in a job."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .._cluster.model import Cluster, Machine
from .request import Request

HEALTHY = "healthy"
_NO_VERDICT = ("", "untested")


def adapters(machine: Machine, fabric: str) -> int:
    return sum(port.fabric == fabric for port in machine.ports)


def was_validated(cluster: Cluster, statuses: Mapping[str, str]) -> bool:
    """Whether any present VM has a verdict. From then on, one without is a newcomer that nobody has tested."""
    return any(statuses.get(machine.vm_id, "") not in _NO_VERDICT for machine in cluster.machines)


def obstacles(
    machines: Sequence[Machine], cluster: Cluster, statuses: Mapping[str, str], request: Request
) -> dict[str, str]:
    """The reason for each machine that has to be left out, by name."""
    validated = was_validated(cluster, statuses)
    # A list written by hand may hold no ports or keys at all. Only beside others does their absence mean something.
    ports = [port for machine in cluster.machines for port in machine.ports if port.fabric == cluster.fabric]
    ports_known, keys_known = bool(ports), any(port.partition_key for port in ports)
    heads_wanted = bool(request.groups) or request.only is not None or not any(m.has_adapter for m in machines)

    def rdma_obstacle(machine: Machine) -> str:
        if not machine.has_adapter:
            return "no RDMA adapter"
        if not machine.rdma:
            return "RDMA is switched off"
        if ports_known and not adapters(machine, cluster.fabric):
            return f"no {cluster.fabric} port"
        if keys_known and not any(port.partition_key for port in machine.ports):
            return "in no InfiniBand partition"
        if validated and statuses.get(machine.vm_id) != HEALTHY:
            return "not validated yet; run hpcops.azure_rdma.validate"
        return ""

    def obstacle(machine: Machine) -> str:
        status = statuses.get(machine.vm_id, "")
        if status not in (HEALTHY, *_NO_VERDICT):
            return f"failed validation as {status}"
        if request.gpus and machine.gpus - request.held(machine, "gpu") < request.gpus:
            return f"fewer free GPUs than the {request.gpus} asked for"
        if request.rdma:
            return rdma_obstacle(machine)
        return "" if machine.has_adapter or heads_wanted else "a head node; name its group to use it"

    return {machine.name: reason for machine in machines if (reason := obstacle(machine))}
