# SPDX-License-Identifier: GPL-3.0-or-later
"""Jobs as the callers of ugsubmit and uginfo read them: ids that are integers, and the columns of UG4's squeue."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from .. import hostlist
from ..schedulers import local
from ..text import table

_HEADER = ("JOBID", "CPUS", "NODES", "NAME", "USER", "STATE", "TIME", "TIME_LIMIT", "NODES", "NODELIST(REASON)")
# Callers take any job that is neither PENDING nor RUNNING for finished, so that is said only of one that has run.
_STATES = {"running": "RUNNING", "suspended": "SUSPENDED", "ending": "COMPLETING"}


def job_id(scheduler: str, job: str) -> str:
    """An id that `int()` takes, unless it is an array's. The scheduler takes it back in this form too."""
    if scheduler == "local":
        return local.as_number(job)
    return job.partition(".")[0] if scheduler in ("pbs", "torque") else job


def lines(scheduler: str, jobs: Sequence[Mapping[str, Any]]) -> list[str]:
    """The header is there even with no jobs: callers look for it."""
    now = time.time()
    return table(_HEADER, (_cells(scheduler, job, now) for job in jobs))


def _cells(scheduler: str, job: Mapping[str, Any], now: float) -> list[object]:
    nodes = len(job["hosts"]) or "-"
    return [
        job_id(scheduler, job["job"]),
        job["slots"] or "-",
        nodes,
        _one_word(job["name"]),
        _one_word(job["owner"]),
        _STATES.get(job["state"], "PENDING"),
        _time(max(0, now - job["started"]) if job["started"] else 0),
        _time(job["time_limit"]) if job["time_limit"] else "UNLIMITED",
        nodes,
        hostlist.fold(job["hosts"]) if job["hosts"] else f"({_one_word(job['reason'] or job['state'])})",
    ]


def _one_word(text: str) -> str:
    """Callers split at blanks, some with a CSV reader, to which a quotation mark would join the next cells."""
    return re.sub(r'[\s"]', "_", text) or "-"


def _time(seconds: float) -> str:
    """As squeue writes it: 0:07, 1:02:03 or 2-00:00:00."""
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    if days:
        return f"{days}-{hour:02}:{minute:02}:{second:02}"
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}"
