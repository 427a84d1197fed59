# SPDX-License-Identifier: GPL-3.0-or-later
"""What all Ansible modules share: job ids as text, and turning errors into a failed task."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .errors import JobwardenError, UsageError
from .text import printable

SCHEDULER_OPTION = {"scheduler": {"type": "str", "default": "auto"}}


def job_ids(value: object) -> list[str]:
    """The ids in an option of type `raw`: a list, or text with spaces or commas between ids."""
    if value is None:
        return []
    if isinstance(value, (list, tuple)):
        return [text for item in value for text in job_ids(item)]
    if not isinstance(value, str):
        raise UsageError(
            f"the job id {value!r} arrived as a {'number' if isinstance(value, (int, float)) else 'structure'}, "
            'not as text. Quote it: YAML reads 1234_5 as 12345, which is another job, but leaves "1234_5" alone.'
        )
    ids, depth = [""], 0
    for character in value:
        depth += (character == "[") - (character == "]")
        if character.isspace() or (character == "," and depth <= 0):
            ids.append("")
        else:
            ids[-1] += character
    return [text for text in ids if text]


def outcome(work: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
    """The result of a task's work, or its error as a failure."""
    try:
        return dict(work())
    except JobwardenError as error:
        return {"changed": False, "failed": True, "msg": printable(str(error))}


def finish(module: Any, work: Callable[[], Mapping[str, Any]]) -> None:
    """End an AnsibleModule with the outcome of its work."""
    result = outcome(work)
    (module.fail_json if result.get("failed") else module.exit_json)(**result)
