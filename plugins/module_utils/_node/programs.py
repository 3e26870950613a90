"""Which programs start jobs, and which run on an idle node too."""

from __future__ import annotations

import os
import re
from pathlib import Path

from .sysfs import value

# By the kernel's name for a process, which it cuts at 15 characters.
_LAUNCHERS = {
    **dict.fromkeys(("hydra_pmi_proxy", "hydra_bstrap_pr", "mpiexec.hydra", "mpiexec", "mpirun"), "mpi"),
    **dict.fromkeys(("mpirun.openmpi", "mpiexec.openmpi", "orterun", "orted", "prterun", "prted", "mpispawn"), "mpi"),
    # From PyTorch 2.4, torchrun calls itself pt_elastic.
    **dict.fromkeys(("torchrun", "pt_elastic", "deepspeed", "accelerate"), "torch"),
    "sge_shepherd": "sge",
}
_PYTHON_LAUNCHERS = re.compile(r"torchrun|deepspeed(\.launcher\..+)?|accelerate|torch\.distributed\.(run|launch)")
# These may keep a compute context on a GPU that nobody uses.
_GPU_SERVICES = re.compile(r"nv-hostengine|dcgm-exporter|nvidia-cuda-mps.*|nvidia-imex|dynolog|rdcd")
_AGENTS = re.compile(
    r".*(exporter|device-plugin|dev-plugin|node-labeller|feature-discovery).*"
    r"|nvidia-(persistenced|smi|mig-manager|toolkit|driver)|nv-fabricmanager|nvlsm|dcgmi|nvtop|nvitop|gpustat"
    r"|rocm[-_]smi.*|amd-smi|Xorg|k8s-rdma-shared-dp|sriovdp|ibacm|opensm"
    r"|prometheus|grafana.*|alloy|telegraf|cadvisor|netdata|fluent-bit|fluentd|promtail|filebeat|otelcol.*|mdsd"
    r"|slurmctld|slurmdbd|slurmrestd|slurmd|munged|ansible-(playbook|runner)"
)
# What holds a container open, or wraps its real program.
_WRAPPERS = re.compile(r"(ba|da)?sh|sleep|tail|tini|dumb-init|docker-init|catatonit|pause|supervisord|.+\.sh")


def arguments(process: Path) -> list[str]:
    """From its /proc folder. They may hold secrets, so none may reach the facts."""
    return value(process / "cmdline").split("\0")


def launcher_kind(program: str, process: Path) -> str:
    """The kind of job that a process starts, if it starts one."""
    if program.startswith("python"):
        return "torch" if _PYTHON_LAUNCHERS.fullmatch(_full_name(process)) else ""
    if program in ("starter", "starter-suid"):
        # Apptainer and Singularity, whose containers have no control group of their own.
        return "container" if re.match(r"Apptainer|Singularity", arguments(process)[0]) else ""
    return _LAUNCHERS.get(program, "")


def is_gpu_service(process: Path) -> bool:
    return bool(_GPU_SERVICES.fullmatch(_full_name(process)))


def is_agent(process: Path) -> bool:
    """Whether it watches or serves the node, and does nobody's work."""
    return is_gpu_service(process) or bool(_AGENTS.fullmatch(_full_name(process)))


def is_wrapper(program: str) -> bool:
    return bool(_WRAPPERS.fullmatch(program))


def _full_name(process: Path) -> str:
    """Uncut, and for Python that of the script or module."""
    first, *rest = arguments(process)
    name = os.path.basename(first)
    if not name.startswith("python"):
        return name
    for before, word in zip(["", *rest], rest):
        if word.startswith("-m") and word != "-m":
            return word[2:]
        if not word.startswith("-") and before not in ("-W", "-X"):
            return os.path.basename(word)
    return name
