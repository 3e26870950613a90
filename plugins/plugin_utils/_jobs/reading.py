"""Job files: our own, and both protocols of OpenPAI."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from ...module_utils._errors import Refusal
from .._documents import load_yaml, read_document
from .job import Job, job_from, mapping
from .openpai_import import job_from_v1, job_from_v2

MAX_FILE_CHARACTERS = 2**20
# OpenPAI's v1 examples are JSON with comments.
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*"?)|//.*')


def read_job(path: Path) -> Job:
    try:
        return parse_job(read_document(path))
    except Refusal as refusal:
        raise Refusal(f"{path}: {refusal}") from None


def parse_job(text: str) -> Job:
    if len(text) > MAX_FILE_CHARACTERS:
        raise Refusal("it is larger than 1 MiB, which no job file is.")
    document = mapping(_load(text) or {}, "a job file")
    if "protocolVersion" in document:
        return job_from_v2(document)
    return job_from_v1(document) if "jobName" in document or "taskRoles" in document else job_from(document)


def _load(text: str) -> Any:
    """JSON goes to its own reader, since YAML's rejects the way that JSON escapes an emoji."""
    if not re.match(r'(\s|//.*+)*+\{\s*("|//)', text):
        return load_yaml(text)
    try:
        return json.loads(_STRING_OR_COMMENT.sub(r"\1", text), parse_float=str, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise Refusal(f"line {error.lineno} is not valid JSON: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise Refusal("it nests too deeply or holds a number that is too long.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise Refusal(f"'{key}' is given twice.")
        found[key] = value
    return found
