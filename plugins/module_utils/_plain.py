"""Dataclasses to and from the plain data that Ansible and JSON carry."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")

_EMPTY: tuple[object, ...] = (None, "", (), {})


def to_plain(value: Any, *, compact: bool = False) -> Any:
    """Turn dataclasses and mappings into dicts and tuples into lists. `compact` leaves out empty fields."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (list, tuple)):
        return [to_plain(item, compact=compact) for item in value]
    if dataclasses.is_dataclass(value):
        value = {name: item for name, item in vars(value).items() if not (compact and item in _EMPTY)}
    return {key: to_plain(item, compact=compact) for key, item in value.items()}


def from_plain(kind: type[T], data: Mapping[str, Any]) -> T:
    """Build a dataclass. Unknown keys are ignored and absent ones take defaults, so stored files stay readable."""
    readers = _field_readers(kind)  # type: ignore[arg-type]
    return kind(**{key: None if item is None else readers[key](item) for key, item in data.items() if key in readers})


@cache
def _field_readers(kind: type) -> dict[str, Callable[[Any], Any]]:
    # Python 3.9 cannot evaluate "X | None", and None needs no reader.
    annotations = {field.name: str(field.type).removesuffix(" | None") for field in dataclasses.fields(kind)}
    hints = get_type_hints(type("Hints", (), {"__annotations__": annotations, "__module__": kind.__module__}))
    return {name: _reader(hint) for name, hint in hints.items()}


def _reader(hint: Any) -> Callable[[Any], Any]:
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return lambda data: from_plain(hint, data)
    if get_origin(hint) is tuple:
        read_item = _reader(get_args(hint)[0])
        return lambda items: tuple(map(read_item, items))
    if get_origin(hint) in (dict, Mapping):
        read_value = _reader(get_args(hint)[1])
        return lambda items: {key: read_value(item) for key, item in items.items()}
    return lambda value: value
