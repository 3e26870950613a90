"""Prints docs/variables.md from the roles' argument specs. `make docs` runs it."""

import json
import re

import yaml

from support import CHECKOUT

INTRODUCTION = """\
# Variables

<!-- Made by `make docs` from roles/*/meta/argument_specs.yml. -->

A value means the same from YAML, INI or `-e`. A wrong value, or a name that is nearly one of these, fails before any
change. `-e 'x=a b'` is split at the space, so give such values as JSON: `-e '{"x": "a b"}'`. Relative paths on the
controller start from the folder in which you run Ansible.
"""


def markdown(description):
    text = " ".join([description] if isinstance(description, str) else description)
    return re.sub(r"\b[CVOE]\(([^)]*)\)", r"`\1`", text).replace("|", "\\|")


def row(name, option):
    default = option.get("default")
    shown = "" if default is None else f"`{default if isinstance(default, str) else json.dumps(default)}`"
    kind = ", ".join(f"`{choice}`" for choice in option.get("choices", ())) or option["type"]
    return f"| `{name}` | {kind} | {shown} | {markdown(option['description'])} |"


def reference():
    lines = [INTRODUCTION]
    for path in sorted(CHECKOUT.glob("roles/*/meta/argument_specs.yml")):
        entry_points = yaml.safe_load(path.read_text())["argument_specs"]
        options = {name: option for entry in entry_points.values() for name, option in entry.get("options", {}).items()}
        if options:
            purposes = " ".join(f"{entry['short_description']}." for entry in entry_points.values())
            lines += [f"## `{path.parts[-3]}`", "", purposes, ""]
            lines += ["| Name | Type | Default | Meaning |", "|---|---|---|---|"]
            lines += [*(row(name, option) for name, option in options.items()), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference(), end="")
