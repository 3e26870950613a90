"""The places that a job can go, and the file that each gets."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ...module_utils._errors import Refusal
from .kubernetes import mpijob, volcano_job
from .node_scripts import mpirun_script, slurm_script
from .openpai import openpai_v1, openpai_v2
from .plan import Plan
from .rendering import Rendered

EXTENSIONS = {
    "mpirun": "sh",
    "slurm": "sh",
    "mpijob": "yaml",
    "volcano": "yaml",
    "openpai": "yaml",
    "openpai_v1": "json",
}
# The others are only written.
RUN_TARGETS = ("mpirun", "slurm")


def render(plan: Plan, target: str, rdma_resources: Mapping[str, Any]) -> Rendered:
    origin = plan.job.origin
    if origin.variables and not target.startswith("openpai"):
        raise Refusal(f"The job's command reads {', '.join(origin.variables)}, which only OpenPAI sets.")
    renderers: dict[str, Callable[[Plan], Rendered]] = {
        "mpirun": mpirun_script,
        "slurm": slurm_script,
        "mpijob": lambda plan: mpijob(plan, rdma_resources),
        "volcano": lambda plan: volcano_job(plan, rdma_resources),
        "openpai": openpai_v2,
        "openpai_v1": openpai_v1,
    }
    rendered = renderers[target](plan)
    lost = origin.settings if target != origin.target else {}
    unused = [f"This target has no use for the file's {', '.join(lost)}."] if lost else []
    return Rendered(rendered.text, (*origin.notes, *unused, *plan.notes, *rendered.notes))
