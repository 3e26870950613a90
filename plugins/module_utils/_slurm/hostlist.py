"""Slurm's host ranges. ClusterShell is not on nodes, and it folds into shapes that older Slurms reject."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from itertools import product

from .._errors import Refusal
from .._names import natural_sorted

MAX_NAMES = 1_000_000
_BRACKETS = re.compile(r"\[([^][]*)\]")
_ITEM = re.compile(r"(?:[^],[]|\[[^][]*\])+")
_RANGE = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")
_MAX_NAME = 255
_MAX_FOLDED_DIGITS = 7


def expand(text: str, limit: int = MAX_NAMES) -> list[str]:
    """n[08-10],m1 becomes n08, n09, n10 and m1."""
    if {"[", "]"} & set(_BRACKETS.sub("", text)):
        raise Refusal(f"the brackets in {text[:80]!r} do not match")
    names: list[str] = []
    for item in _ITEM.findall(text):
        pieces = _BRACKETS.split(item)
        if len("0".join(pieces[::2])) > _MAX_NAME:
            raise Refusal(f"{item[:80]!r} starts a name of more than {_MAX_NAME} characters")
        ranges = [_ranges(piece) for piece in pieces[1::2]]
        if len(names) + math.prod(sum(len(numbers) for numbers, _ in each) for each in ranges) > limit:
            raise Refusal(f"the file lists more than {MAX_NAMES:,} names")
        choices = [[piece] for piece in pieces]
        choices[1::2] = [[f"{n:0{width}}" for numbers, width in each for n in numbers] for each in ranges]
        names += map("".join, product(*choices))
    return names


def fold(names: Iterable[str]) -> str:
    """The reverse of `expand`, with ranges only at the end of a name."""
    runs: dict[str, list[list[str]]] = {}
    plain = []
    for name in natural_sorted(set(names)):
        prefix = name.rstrip("0123456789")
        digits = name[len(prefix) :]
        if not prefix or not 0 < len(digits) <= _MAX_FOLDED_DIGITS:
            plain.append(name)
            continue
        own = runs.setdefault(prefix, [])
        if own and digits == f"{int(own[-1][-1]) + 1:0{len(own[-1][0])}}":
            own[-1].append(digits)
        else:
            own.append([digits])
    return ",".join([*(_folded(prefix, own) for prefix, own in runs.items()), *plain])


def _folded(prefix: str, runs: list[list[str]]) -> str:
    ranges = ",".join(run[0] if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)
    return prefix + (ranges if ranges.isdigit() else f"[{ranges}]")


def _ranges(text: str) -> list[tuple[range, int]]:
    """Each range between one pair of brackets, with the width of its numbers."""
    ranges = []
    for part in text.split(","):
        found = _RANGE.fullmatch(part)
        numbers = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not found or not numbers:
            raise Refusal(f"[{text[:80]}] is not a range of numbers")
        ranges.append((numbers, len(found[1])))
    return ranges
