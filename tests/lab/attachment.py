"""Reach a lab that another process owns."""

import os
from pathlib import Path

from lab.controller import Controller
from lab.light import LightLab
from lab.state import STATE_VARIABLE
from lab.system import LabError


def attach() -> LightLab:
    """The lab that this command was started in."""
    if not os.environ.get(STATE_VARIABLE):
        raise LabError(f"{STATE_VARIABLE} is not set: start this command with `python -m lab run`")
    return LightLab(Controller(Path(os.environ[STATE_VARIABLE])))
