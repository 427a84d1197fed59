# SPDX-License-Identifier: GPL-3.0-or-later
"""What is particular to a run under AWX: its answers, its artifacts, its cut events and who launched it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml
from ansible import context

from ..module_utils.text import shorten

# AWX shows 1,024 characters of an event. Colour codes and the line's end count too.
_EVENT_LENGTH = 1000
_LOG_FIELDS = {
    "awx_user": ("awx_user_name",),
    "awx_job": ("awx_job_id",),
    "awx_schedule": ("awx_schedule_name", "awx_parent_job_schedule_name"),  # the second in a slice or a workflow
}


def is_running_us(variables: Mapping[str, Any]) -> bool:
    """AWX gives this variable to every job."""
    return "awx_job_id" in variables


def log_fields(variables: Mapping[str, Any]) -> dict[str, str]:
    """Who or what launched the job. The hosts only see the machine credential."""
    fields = {}
    for field, names in _LOG_FIELDS.items():
        if present := [name for name in names if name in variables]:
            fields[field] = str(variables[present[0]])
    return fields


def events(lines: Iterable[str]) -> Iterator[str]:
    """The lines, in pieces that AWX shows whole."""
    for line in lines:
        for start in range(0, len(line) or 1, _EVENT_LENGTH):
            yield line[start : start + _EVENT_LENGTH]


def artifact_ids(ids: Iterable[str]) -> list[str]:
    """Ids that are still the same ids in a workflow's next step.

    Since 2.19, ansible-core ignores the quotes of what AWX hands on, and reads 7_1 as 71 and 7.10 as 7.1. It leaves
    text with a space at its end alone, and every reader of ids drops the space.
    """
    might_change = re.compile(r"(?![1-9][0-9]*$)[0-9][0-9_.:eE+-]*")
    return [f"{each} " if might_change.fullmatch(each) else each for each in ids]


def artifact_text(text: str) -> str:
    """One short line that is no template, since artifacts become variables."""
    return shorten(" ".join(text.split()).replace("{", "(").replace("}", ")"), 500)


def restore_text(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the extra variables that AWX's file holds, with quoted text that Ansible took for a number put back."""
    # Only the last source is sure not to be overridden, and AWX's file comes last.
    last = ["", *context.CLIARGS.get("extra_vars", ())][-1]
    if not (last.startswith("@") and Path(last[1:]).is_file()):
        return {}
    text = Path(last[1:]).read_bytes()
    try:
        document = yaml.compose(text, yaml.SafeLoader) if b"!unsafe" in text else None
    except yaml.YAMLError:  # JSON that is not YAML, and so not AWX's
        return {}
    nodes = _children(document)
    return {name: _restored(variables[name], node) for name, node in nodes.items() if name in variables}


def _restored(value: Any, node: Any) -> Any:
    if isinstance(value, dict) and isinstance(node, yaml.MappingNode):
        nodes = _children(node)
        return {key: _restored(each, nodes.get(key)) for key, each in value.items()}
    if isinstance(value, list) and isinstance(node, yaml.SequenceNode) and len(value) == len(node.value):
        return [_restored(each, child) for each, child in zip(value, node.value)]
    if isinstance(value, (str, dict, list)) or not isinstance(node, yaml.ScalarNode):
        return value
    quoted = node.tag == "!unsafe" and node.style in ("'", '"')
    return node.value if quoted and yaml.safe_load(node.value) == value else value


def _children(node: Any) -> dict[str, Any]:
    return {key.value: child for key, child in node.value} if isinstance(node, yaml.MappingNode) else {}
