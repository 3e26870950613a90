"""The last verdict on each VM. Keyed by VM id, so a new VM under an old name starts with none."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping

from .._errors import Refusal
from .._files import File, read_text
from .._paths import STATUS_JSON


def read_statuses(path: str = STATUS_JSON) -> dict[str, str]:
    """The status (healthy, slow, broken and so on) by VM id."""
    text = read_text(path)
    try:
        return {vm_id: entry["status"] for vm_id, entry in json.loads(text)["vms"].items()} if text else {}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Refusal(f"{path} is damaged. Delete it and run hpcops.azure_rdma.validate.") from error


def status_file(statuses: Mapping[str, str], path: str = STATUS_JSON) -> File:
    """The file with `statuses` laid over what it holds. It has no times, so an equal verdict changes nothing."""
    vms = {vm_id: {"status": status} for vm_id, status in {**read_statuses(path), **statuses}.items()}
    return File(path, json.dumps({"format": 1, "vms": vms}, indent=1, sort_keys=True) + "\n")


def handed_over(known: Mapping[str, str], reinstalled: Iterable[str], path: str = STATUS_JSON) -> list[File]:
    """A new node learns the verdicts that the others hold, and a VM with a new system loses its own."""
    held = read_statuses(path) or known
    voided = {vm_id: "untested" for vm_id in reinstalled if vm_id in held}
    return [status_file({**held, **voided}, path)] if held else []
