"""MPI host files: Intel MPI's and MPICH's `host:N`, Open MPI's `host slots=N`, and a scheduler's line for each slot."""

from __future__ import annotations

import re
from dataclasses import replace

from ...module_utils._errors import Refusal
from ...module_utils._names import is_address
from ...module_utils._slurm.hostlist import expand
from .entries import MAX_MACHINES, Entry

_HOST = re.compile(r"(?:(?P<user>[\w.-]+)@)?(?P<name>[^:=@]+)(?::(?P<slots>[0-9]{1,6}))?(?::(?P<option>\w+=\S+))?")
_SLOT_KEYS = ("slots", "slot", "cpu", "count")
_FORMS = "Write one host a line, as HOST, HOST:SLOTS or HOST slots=SLOTS."


def read_host_file(text: str) -> list[Entry]:
    entries: dict[str, Entry] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if words := "=".join(part.strip() for part in line.partition("#")[0].split("=")).split():
            for entry in _entries(words, f"line {number}"):
                earlier = entries.get(entry.name.lower())
                entries[entry.name.lower()] = _joined(earlier, entry) if earlier else entry
        if len(entries) > MAX_MACHINES:
            break
    return list(entries.values())


def _entries(words: list[str], place: str) -> list[Entry]:
    if len(words) == 2 and is_address(words[0]) != is_address(words[1]) and "=" not in words[1]:
        name, address = sorted(words, key=is_address)
        return [Entry(name, place, address=address)]
    if len(words) == 1 and is_address(words[0]):
        return [Entry(words[0], place)]
    host = _HOST.fullmatch(words[0])
    if not host or not all("=" in word for word in words[1:]):
        raise Refusal(f"{place} is not a line of an MPI host file. {_FORMS}")
    options = dict(word.lower().split("=", 1) for word in words[1:])
    slots = host["slots"] or next((options[key] for key in _SLOT_KEYS if key in options), None)
    if slots is not None and not re.fullmatch(r"[0-9]{1,6}", slots):
        raise Refusal(f"{place} has a slot count that is not a whole number. {_FORMS}")
    labels = {} if slots is None else {"slots": int(slots)}
    return [
        Entry(name, place, labels=labels, user=host["user"] or "", port=options.get("port", ""))
        for name in _expanded(host["name"], place)
    ]


def _expanded(name: str, place: str) -> list[str]:
    try:
        return expand(name, MAX_MACHINES) if "[" in name else [name]
    except Refusal:
        raise Refusal(
            f"{place} has a broken range, or one of more than {MAX_MACHINES:,} machines. Write it as n[01-04]."
        ) from None


def _joined(earlier: Entry, again: Entry) -> Entry:
    """A host on several lines has the slots of them all, as the launchers count them."""
    if earlier.address != again.address:
        raise Refusal(f"{earlier.place} and {again.place} give '{again.name}' different addresses.")
    return replace(earlier, labels={"slots": earlier.labels.get("slots", 1) + again.labels.get("slots", 1)})
