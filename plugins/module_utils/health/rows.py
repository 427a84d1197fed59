# SPDX-License-Identifier: GPL-3.0-or-later
"""The rows that the results of `node` and `check` share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..schedulers.base import Job
from .census import Census, Entry, Under


def process(entry: Entry, taken: Census, users: Mapping[int, str]) -> dict[str, Any]:
    """A process, as it was surveyed."""
    surveyed, is_launch = entry.process, entry.under is Under.ENDED_LAUNCH
    return {
        "pid": surveyed.pid,
        "under": entry.under.value,
        "job": None if is_launch else entry.label or None,
        "launch": entry.label if is_launch else None,
        "user": users.get(surveyed.uid, str(surveyed.uid)),
        "uid": surveyed.uid,
        "command": surveyed.command,
        "state": surveyed.state,
        "wait_channel": surveyed.wait_channel or None,
        "age_seconds": round(taken.age(surveyed), 2),
        "cpu_seconds": round(surveyed.cpu, 2),
        "memory_bytes": surveyed.memory,
        "gpus": list(surveyed.gpus),
        "orphan": entry.is_orphan,
        "why": entry.why or None,
    }


def job(listed: Job) -> dict[str, Any]:
    """A job, as the scheduler lists it."""
    return {"job": listed.id, "owner": listed.owner, "name": listed.name, "state": listed.native_state}
