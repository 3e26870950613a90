"""What a node holds of the cluster: its copy of the model, its host keys and its job accounts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ClusterState:
    digest: str = ""
    # The stored model's text, when it was asked for.
    model: str = ""


def read_cluster_state(job_users: Sequence[str], *, with_model: bool) -> ClusterState:
    return ClusterState()
