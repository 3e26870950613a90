"""The container or pod that a process runs in, from its control group. No engine is asked."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from .sysfs import ROOT, children, value

# Each as the systemd and the cgroupfs drivers name it. A static pod's id has no dashes.
_POD = re.compile(r"kubepods.*?[/-]pod([0-9a-f_-]{32,36})")
_CONTAINER = re.compile(r"/(?:docker[/-]|libpod-|nerdctl-|default/)([0-9a-f]{64})")
_SYSTEM_NAMESPACE = re.compile(
    r"(kube|openshift|nvidia|azure|aks)-.*|.*-(system|operator|operator-resources)|monitoring"
)


@dataclass(frozen=True)
class Container:
    # container or pod
    kind: str
    id: str
    # Of a pod, as NAMESPACE/NAME.
    name: str = ""

    @property
    def serves_cluster(self) -> bool:
        return bool(_SYSTEM_NAMESPACE.fullmatch(self.name.partition("/")[0]))


def pod_names(root: Path = ROOT) -> dict[str, str]:
    """By their ids. The kubelet keeps a folder NAMESPACE_NAME_ID for the logs of each."""
    parts = (folder.name.split("_") for folder in children(root / "var/log/pods"))
    return {own[2]: f"{own[0]}/{own[1]}" for own in parts if len(own) == 3}


def container_of(process: Path, pods: dict[str, str]) -> Container | None:
    groups = value(process / "cgroup")
    if pod := _POD.search(groups):
        pod_id = pod[1].replace("_", "-")
        return Container("pod", pod_id, pods.get(pod_id, ""))
    if container := _CONTAINER.search(groups):
        return Container("container", container[1][:12])
    return None
