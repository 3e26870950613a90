"""The cluster as the controller knows it: who belongs, with which settings, and what was observed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..module_utils._errors import Refusal
from ..module_utils._findings import Finding
from ..module_utils._mpi import default_kind
from ..module_utils._names import is_address, is_host_name
from ..module_utils._node.facts import NodeFacts
from ._host_ranges import fold
from ._settings import PREFIX, Settings

CLUSTER_WIDE = ("fabric", "job_users", "mpi", "mpi_root", "output_dir", "topology_file")


@dataclass(frozen=True)
class Member:
    # Its name in the inventory, which findings and reports use.
    host: str
    settings: Settings
    # False for hosts that --limit leaves out.
    selected: bool = True
    groups: tuple[str, ...] = ()
    ansible_host: str = ""
    facts: NodeFacts | None = None
    # Why a host that was asked has no facts.
    trouble: str = ""

    @property
    def wants_rdma(self) -> bool:
        return bool(self.settings["enabled"] and self.settings["has_adapter"])

    @property
    def name(self) -> str | None:
        """Its name in machine lists. A host that the inventory lists by address goes by its own host name."""
        if is_host_name(self.host):
            return self.host
        return self.facts.hostname if self.facts else None

    @property
    def address(self) -> str | None:
        """Where other nodes reach it. Ansible's address may be a public one that the node does not hold."""
        if self.settings["address"]:
            return str(self.settings["address"])
        given = self.ansible_host or self.host
        if self.facts and self.facts.addresses and given not in self.facts.addresses.values():
            return next(iter(self.facts.addresses.values()))
        return given if is_address(given) else None


def check_agreement(members: Sequence[Member]) -> None:
    for name in CLUSTER_WIDE:
        hosts: dict[str, list[str]] = {}
        for member in members:
            hosts.setdefault(str(member.settings[name]), []).append(member.host)
        if len(hosts) > 1:
            values = "; ".join(f"{value} on {fold(names)}" for value, names in hosts.items())
            raise Refusal(f"{PREFIX}{name} must be the same on every host, but is {values}.")


def mpi_kind(members: Sequence[Member]) -> str:
    return members[0].settings["mpi"] or default_kind(member.facts.architecture for member in members if member.facts)


def unreachable_findings(members: Sequence[Member]) -> list[Finding]:
    silent = [member for member in members if member.selected and not member.facts]
    return [
        Finding(
            "host-unreachable",
            "error",
            (member.host,),
            f"Ansible could not observe it: {member.trouble}",
            _way_in(member.trouble),
        )
        for member in silent
    ]


def _way_in(trouble: str) -> str:
    if "python" in trouble.lower() or "SyntaxError" in trouble:
        return (
            "Install Python 3.9 or newer on it. On RHEL 8 and its rebuilds: "
            "ansible HOSTS -b -m raw -a 'dnf -y install python3.12'"
        )
    return "Check that the VM is running and that Ansible can log in and become root, then run again."
