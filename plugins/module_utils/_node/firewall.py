"""Whether firewalld or ufw runs on a node, and whom it lets in. Their files are read: their tools take a second."""

from __future__ import annotations

import contextlib
import ipaddress
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from .processes import Process
from .sysfs import ROOT, children, value

EVERYBODY = "0.0.0.0/0"
# The later folder's file replaces the earlier one's.
_ZONE_FOLDERS = ("usr/lib/firewalld/zones", "etc/firewalld/zones")
_UFW_ALLOWS_ALL = re.compile(r"^### tuple ### allow any any 0\.0\.0\.0/0 any (\S+) in(?: |$)", re.MULTILINE)


@dataclass(frozen=True)
class Firewall:
    # firewalld or ufw.
    kind: str
    # Whether it takes all traffic from the cluster's addresses.
    open: bool = False


def running_firewall(processes: Sequence[Process], root: Path = ROOT) -> str:
    if any(process.program == "firewalld" for process in processes):
        return "firewalld"
    return "ufw" if _setting(root / "etc/ufw/ufw.conf", "ENABLED").lower() == "yes" else ""


def refused(kind: str, addresses: Iterable[str], own: Mapping[str, str], root: Path = ROOT) -> list[str]:
    """Those of `addresses` from which it does not take everything. `own` is this node's address on each interface."""
    networks = []
    for source in _firewalld_sources(own, root) if kind == "firewalld" else _ufw_sources(root):
        with contextlib.suppress(ValueError):
            networks.append(ipaddress.IPv4Network(source, strict=False))
    networks = list(ipaddress.collapse_addresses(networks))
    return [text for text in addresses if not any(ipaddress.ip_address(text) in network for network in networks)]


def _firewalld_sources(interfaces: Collection[str], root: Path) -> Iterator[str]:
    default = _setting(root / "etc/firewalld/firewalld.conf", "DefaultZone") or "public"
    files = {file.name: file for folder in _ZONE_FOLDERS for file in children(root / folder) if file.suffix == ".xml"}
    for file in files.values():
        try:
            zone = ElementTree.fromstring(value(file))
        except ElementTree.ParseError:
            continue
        if zone.get("target") != "ACCEPT":
            continue
        yield from (source.get("address", "") for source in zone.findall("source"))
        # The interface of the default route comes first.
        bound = {interface.get("name") for interface in zone.findall("interface")}
        if file.stem == default or bound.intersection(list(interfaces)[:1]):
            yield EVERYBODY


def _ufw_sources(root: Path) -> list[str]:
    if _setting(root / "etc/default/ufw", "DEFAULT_INPUT_POLICY") == "ACCEPT":
        return [EVERYBODY]
    return _UFW_ALLOWS_ALL.findall(value(root / "etc/ufw/user.rules"))


def _setting(path: Path, name: str) -> str:
    found = re.findall(rf"""^{name}=["']?([\w-]*)""", value(path), re.MULTILINE)
    return found[-1] if found else ""
