"""What DNS itself says of a node's names.

The C library cannot be asked: it answers from /etc/hosts, and so does systemd-resolved's stub, which also makes up
an answer for the node's own name.
"""

from __future__ import annotations

import contextlib
import ipaddress
import os
import socket
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .sysfs import ROOT, value

_STUB = "127.0.0.53"
_SECONDS = 1.5
_MOST_SERVERS = 3
_ADDRESS_RECORD = 1
_ANSWERED = (0, 3)  # with records, and "no such name"


class NoAnswer(Exception):
    """No server answered, so nothing is known: that is not the same as a name that does not exist."""


@dataclass(frozen=True)
class Resolver:
    # Empty where the node's programs do not ask DNS.
    servers: tuple[str, ...] = ()
    search: tuple[str, ...] = ()
    port: int = 53

    def look_up(self, name: str) -> tuple[str, set[str]]:
        """The search domain that completed the name, if one was needed, and its IPv4 addresses."""
        # A server on this node may answer a bare name from /etc/hosts.
        bare = "." in name or not any(ipaddress.ip_address(server).is_loopback for server in self.servers)
        domains = ("", *self.search) if "." in name else (*self.search, "")
        for domain in domains if self.servers else ():
            if (domain or bare) and (addresses := self._addresses(f"{name}.{domain}".rstrip("."))):
                return domain, addresses
        return "", set()

    def knows(self, domain: str) -> bool:
        """Whether it would find a name that another node found in this domain."""
        return bool(self.servers) and (not domain or domain in self.search)

    def _addresses(self, name: str) -> set[str]:
        for server in self.servers:
            with contextlib.suppress(OSError, ValueError, IndexError, struct.error):
                return _ask(server, self.port, name)
        raise NoAnswer


def read_resolver(root: Path = ROOT) -> Resolver:
    sources = _settings(root / "etc/nsswitch.conf", "hosts:") or ["dns"]
    file = root / "etc/resolv.conf"
    search = _settings(file, "search") or _settings(file, "domain")
    if _STUB in _settings(file, "nameserver"):
        file = root / "run/systemd/resolve/resolv.conf"
    servers = tuple(_addresses_among(_settings(file, "nameserver"))) if {"dns", "resolve"} & set(sources) else ()
    return Resolver(servers[:_MOST_SERVERS], tuple(filter(None, (domain.lower().strip(".") for domain in search))))


def _settings(file: Path, key: str) -> list[str]:
    lines = (line.partition("#")[0].split() for line in value(file).splitlines())
    return [word for words in lines if words[:1] == [key] for word in words[1:]]


def _addresses_among(words: Sequence[str]) -> Iterator[str]:
    for word in words:
        with contextlib.suppress(ValueError):
            yield str(ipaddress.ip_address(word))


def _ask(server: str, port: int, name: str) -> set[str]:
    """One question in the format of RFC 1035."""
    token = os.urandom(2)
    labels = b"".join(bytes([len(label)]) + label for label in name.encode("ascii").split(b".")) + b"\0"
    question = token + struct.pack("!5H", 0x0100, 1, 0, 0, 0) + labels + struct.pack("!2H", _ADDRESS_RECORD, 1)
    with socket.socket(socket.AF_INET6 if ":" in server else socket.AF_INET, socket.SOCK_DGRAM) as line:
        line.settimeout(_SECONDS)
        line.connect((server, port))
        line.send(question)
        reply = line.recv(4096)
    flags, _, count = struct.unpack_from("!3H", reply, 2)
    if reply[:2] != token or flags & 0xF not in _ANSWERED:
        raise ValueError("not an answer")
    addresses, at = set(), len(question)
    for _ in range(count):
        at = _after_name(reply, at)
        kind, _, _, size = struct.unpack_from("!HHIH", reply, at)
        at += 10
        if kind == _ADDRESS_RECORD:
            addresses.add(socket.inet_ntoa(reply[at : at + size]))
        at += size
    return addresses


def _after_name(reply: bytes, at: int) -> int:
    """A name is a row of labels, which ends with a zero or with two bytes that point at an earlier name."""
    while 0 < reply[at] < 0xC0:
        at += reply[at] + 1
    return at + (2 if reply[at] else 1)
