"""Disposable clusters on one machine, for the demo, the tests and the benchmarks. See docs/labs.md."""

from lab.attachment import attach
from lab.azure import AzureLab, azure_guests
from lab.base import Lab
from lab.guests import GuestLab, rdma_guests
from lab.light import LightLab, light_hosts
from lab.mpi import MPI_ROOT
from lab.playbook import PlaybookResult
from lab.system import LabError

__all__ = [
    "MPI_ROOT",
    "AzureLab",
    "GuestLab",
    "Lab",
    "LabError",
    "LightLab",
    "PlaybookResult",
    "attach",
    "azure_guests",
    "light_hosts",
    "rdma_guests",
]
