"""Drafts of Azure's Guest Health Report. Sending one takes the node out of service, so that is left to the admin."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils._node.facts import NodeFacts

API_VERSION = "2023-02-01-preview"
_CATEGORIES = {
    "adapter-missing": "MissingIB",
    "port-down": "IBPortDown",
    "link-flapping": "IBPortFlapping",
    "link-degraded": "IBPerformance",
    "gpu-missing": "HpcMissingGpu",
}
UNKNOWN = "FILL IN"


def drafts(facts: NodeFacts, findings: Iterable[Mapping[str, Any]], seen: str) -> dict[str, dict[str, Any]]:
    """A request body for each category of hardware fault among one node's findings. Software faults get none."""
    if not facts.azure:
        return {}
    causes: dict[str, list[str]] = {}
    for finding in findings:
        if (finding["severity"], finding["owner"]) == ("error", "azure") and finding["code"] in _CATEGORIES:
            causes.setdefault(_CATEGORIES[finding["code"]], []).append(finding["cause"])
    return {
        category: {
            "properties": {
                "startDateTime": seen,
                "impactCategory": f"Resource.Hpc.Unhealthy.{category}",
                "impactDescription": " ".join(dict.fromkeys(texts)),
                "impactedResourceId": facts.azure.resource_id or UNKNOWN,
                "additionalProperties": {
                    "PhysicalHostName": facts.azure.physical_host or UNKNOWN,
                    "VmUniqueId": facts.azure.unique_id or facts.vm_id,
                },
            }
        }
        for category, texts in causes.items()
    }
