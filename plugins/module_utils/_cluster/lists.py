"""The machine list, the switch file and the MPI host files, as text."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._files import HEADER
from .._plain import to_plain
from .model import Cluster, Machine

# JSON leaves these as they are; YAML refuses them or takes them for line breaks.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


def list_files(cluster: Cluster) -> dict[str, str]:
    workers = [machine for machine in cluster.machines if machine.has_adapter and machine.rdma == cluster.enabled]
    hydra = "".join(f"{machine.name}:{machine.cpu.cores}\n" for machine in workers)
    switches = {
        "format": cluster.format,
        "enabled": cluster.enabled,
        "fabric": cluster.fabric,
        "mpi": cluster.mpi and {"kind": cluster.mpi.kind, "root": cluster.mpi.root},
        "job_users": cluster.job_users,
    }
    return {
        "machines.yml": f"{HEADER}format: {cluster.format}\nmachines:\n" + "".join(map(_entry, cluster.machines)),
        "cluster.yml": HEADER + "".join(_yaml_lines(switches)),
        "hostfile.intel": hydra,
        "hostfile.mpich": hydra,
        "hostfile.openmpi": "".join(f"{machine.name} slots={machine.cpu.cores}\n" for machine in workers),
    }


def _entry(machine: Machine) -> str:
    public = to_plain(replace(machine, dns={}, host_keys=(), job_keys={}), compact=True)
    return "  - " + "    ".join(_yaml_lines(public))


def _yaml_lines(fields: Mapping[str, Any]) -> list[str]:
    """Nodes have no YAML library, so each value is written as JSON, which YAML reads."""
    lines = (f"{key}: {json.dumps(value, ensure_ascii=False, sort_keys=True)}\n" for key, value in fields.items())
    return [_UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found.group()):04x}", line) for line in lines]
