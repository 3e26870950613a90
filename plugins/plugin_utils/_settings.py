"""The azure_rdma_* variables. The roles' argument specs are their only definition, defaults included."""

from __future__ import annotations

import difflib
import json
import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.yaml import yaml_load

from ..module_utils._errors import Refusal

PREFIX = "azure_rdma_"
ROLES = Path(__file__).parents[2] / "roles"
_ACCOUNT_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.@-]{0,63}")

# Checked values by name without the prefix; None where a variable is unset and has no default.
Settings = Mapping[str, Any]


@cache
def specs() -> dict[str, dict[str, Any]]:
    return {
        name: option
        for path in sorted(ROLES.glob("*/meta/argument_specs.yml"))
        for entry_point in yaml_load(path.read_text())["argument_specs"].values()
        for name, option in entry_point.get("options", {}).items()
    }


def checked(given: Mapping[str, Any]) -> Settings:
    """Settings from the variables that were given, the same whether they came from YAML, INI or -e."""
    return _checked(json.dumps(given, default=str))


def controller_path(path: str) -> Path:
    """A path that the user gave, taken from the folder they started Ansible in and not from the playbook's."""
    return Path(os.path.abspath(os.path.expanduser(path)))


@cache
def _checked(text: str) -> Settings:
    given = {name: value for name, value in json.loads(text).items() if _is_ours(name) and value is not None}
    # `path` would expand ~ and $HOME here, for what may be a path on a node.
    spec = {
        name: {**option, "type": "str"} if option.get("type") == "path" else option for name, option in specs().items()
    }
    result = ArgumentSpecValidator(spec).validate({name: _structured(name, value) for name, value in given.items()})
    if result.error_messages:
        raise Refusal("; ".join(result.error_messages))
    users = result.validated_parameters[f"{PREFIX}job_users"]
    if not users or not all(map(_ACCOUNT_NAME.fullmatch, users)):
        raise Refusal(f"{PREFIX}job_users must list one or more account names, not {users}.")
    return {name.removeprefix(PREFIX): value for name, value in result.validated_parameters.items()}


def _is_ours(name: str) -> bool:
    if name in specs():
        return True
    # A misspelt variable would otherwise leave its default in force without a word.
    near = difflib.get_close_matches(
        name.removeprefix(PREFIX), [known.removeprefix(PREFIX) for known in specs()], 1, 0.8
    )
    if near:
        raise Refusal(f"{name} is not a variable of this collection. Did you mean {PREFIX}{near[0]}?")
    return False


def _structured(name: str, value: Any) -> Any:
    """`-e name=[1,2]` and INI files give text where YAML gives a list or a mapping."""
    kind = specs()[name].get("type")
    if kind in ("str", "path") and isinstance(value, (list, dict)):
        raise Refusal(f"{name} must be text, not {json.dumps(value)}.")
    if kind not in ("list", "dict") or not isinstance(value, str):
        return value
    if not value.lstrip().startswith(("[", "{")):
        return [item.strip() for item in value.split(",") if item.strip()] if kind == "list" else value
    try:
        return yaml_load(value)
    except yaml.YAMLError as error:
        raise Refusal(f"{name} is not a valid {kind}: {value}") from error
