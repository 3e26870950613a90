"""Machine lists of any format, told apart by their content."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ...module_utils._errors import Refusal
from .._documents import read_document
from .entries import Entry, check_entries
from .host_files import read_host_file
from .tables import SEPARATORS, read_table
from .yaml_lists import read_yaml_list

_YAML = re.compile(
    r"""^[ \t]*(---[ \t]*$|\{|["']?(machine-list|machine-sku|machines)["']?[ \t]*:(\s|$))""", re.MULTILINE
)
# Where a host file may hold a separator: in comments, ranges, options and the padding of a line.
_NOT_CELLS = re.compile(r"#.*|\[[0-9,-]*\]|[ \t]\w+ ?=.*|^[ \t]+|(?<![ \t])[ \t]+(?=#|$)", re.MULTILINE)


def read_machine_lists(paths: Sequence[Path]) -> list[tuple[Path, Entry]]:
    """The machines of all the files, each with its file. Names and addresses must be unique across them."""
    found = []
    for path in paths:
        try:
            found += [(path, entry) for entry in parse_machine_list(read_document(path), path.suffix)]
        except Refusal as refusal:
            raise Refusal(f"{path}: {refusal}") from None
    if len(paths) > 1:
        check_entries([replace(entry, place=f"{path.name} {entry.place}") for path, entry in found])
    return found


def parse_machine_list(text: str, suffix: str = "") -> list[Entry]:
    if "\0" in text:
        raise Refusal("it is not UTF-8 text. Save it as UTF-8.")
    entries = _reader(text, suffix.lower())(text)
    if not entries:
        raise Refusal("it lists no machine.")
    check_entries(entries)
    return entries


def _reader(text: str, suffix: str) -> Callable[[str], list[Entry]]:
    if suffix in (".yml", ".yaml", ".json") or _YAML.search(text):
        return read_yaml_list
    if suffix in (".csv", ".tsv") or not set(SEPARATORS).isdisjoint(_NOT_CELLS.sub("", text)):
        return read_table
    return read_host_file
