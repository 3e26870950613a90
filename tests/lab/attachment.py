"""Reach a lab that another process owns."""

import os
from pathlib import Path

from lab.azure import AzureLab
from lab.controller import Controller
from lab.guests import GuestLab
from lab.light import LightLab
from lab.state import STATE_VARIABLE, Spec
from lab.system import LabError

KINDS: dict[str, type[LightLab | GuestLab]] = {"light": LightLab, "rdma": GuestLab, "azure": AzureLab}


def attach() -> LightLab | GuestLab:
    """The lab that this command was started in."""
    if not os.environ.get(STATE_VARIABLE):
        raise LabError(f"{STATE_VARIABLE} is not set: start this command with `python -m lab run`")
    folder = Path(os.environ[STATE_VARIABLE])
    if not folder.exists():
        raise LabError(f"the lab in {folder} has ended")
    return KINDS[Spec.load(folder).kind](Controller(folder))
