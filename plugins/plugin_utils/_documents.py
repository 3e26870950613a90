"""Users' text and YAML files on the controller. Messages give a line number and never its text: it may be a secret."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import yaml
from ansible.module_utils.common.yaml import SafeDumper, SafeLoader

from ..module_utils._errors import Refusal

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 40
MAX_VALUES = 5_000_000
# Causes that an editor does not show.
_HINTS = {
    r"^ *\t": "Indent with spaces, not tabs.",
    r"[:-]\xa0|^ *\xa0": "Replace the no-break spaces with plain ones.",
}


class _Loader(SafeLoader):
    """Reads a plain scalar as other than text only where nothing is lost: `no`, `010` and `1.10` stay as typed."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise Refusal(f"line {key.start_mark.line + 1}: a value that starts with {{ or [ needs quotes.")
            if key.value in seen:
                raise Refusal(f"line {key.start_mark.line + 1}: '{key.value}' is given twice. Is a dash missing?")
            seen.add(key.value)
        return {as_text(key): value for key, value in super().construct_mapping(node, deep).items()}


for _tag, _pattern in {"null": "~|null|", "bool": "true|false", "int": "0|-?[1-9][0-9]{0,17}", "merge": "<<"}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)
# Ansible users mark text that holds braces this way.
_Loader.add_constructor("!unsafe", _Loader.construct_yaml_str)


class Quoted(str):
    """Text that is written in double quotes."""


class _Dumper(SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        # Go's and JavaScript's readers take more words for numbers and booleans than Python's does: 1e3, 0o7, y.
        quoted = isinstance(text, Quoted) or re.fullmatch(r"[yYnN]|[-+]?\.?\d[\da-fA-FoOxX_+-]*(\.[\deE_+-]*)?", text)
        return self.represent_scalar("tag:yaml.org,2002:str", str(text), '"' if quoted else "|" * ("\n" in text))


_Dumper.add_multi_representer(str, _Dumper.represent_text)
_Dumper.add_representer(str, _Dumper.represent_text)


def read_document(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Refusal(f"it is larger than {MAX_BYTES // 2**20} MiB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Refusal(f"cannot read it: {error.strerror}.") from None
    except UnicodeError:
        raise Refusal("it is not UTF-8 text. Save it as UTF-8.") from None


def load_yaml(text: str) -> Any:
    try:
        _check_size(text)
        documents = [document for document in yaml.load_all(text, _Loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        problem = re.sub(r" (for the tag )?['\"].{2,}['\"]$", "", error.problem or "")
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        begun = f", in what begins on line {error.context_mark.line + 1}" if error.context_mark else ""
        hints = "".join(f" {hint}" for pattern, hint in _HINTS.items() if re.search(pattern, text, re.MULTILINE))
        raise Refusal(f"line {line} is not valid YAML: {problem}{begun}.{hints}") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError):
        raise Refusal("it holds a character or a tagged value that YAML does not allow.") from None
    if len(documents) > 1:
        raise Refusal(f"it holds {len(documents)} YAML documents. Put each in a file of its own.")
    return documents[0] if documents else None


def dump_yaml(document: Mapping[str, Any]) -> str:
    return str(yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30))


def as_text(value: Any) -> str:
    """A scalar as it was typed."""
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


def _check_size(text: str) -> None:
    """Deep nesting would overflow the C reader's stack, and a few aliases can stand for billions of values."""
    open_nodes: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    count = 0
    for event in yaml.parse(text, _Loader):
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, count))
            sizes[event.anchor] = MAX_VALUES
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            sizes[anchor] = count - start
        if len(open_nodes) > MAX_DEPTH or count > MAX_VALUES:
            raise Refusal(f"it nests deeper than {MAX_DEPTH} levels or expands to more than {MAX_VALUES:,} values.")
