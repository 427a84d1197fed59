# SPDX-License-Identifier: GPL-3.0-or-later
"""A health check of this host. It fails only for what is proven, because a failure takes the node out of service.

Every node runs this every few minutes, so all that only a suspect needs is in `confirm`, which is imported only then.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from ..decide.rules import Rules
from ..errors import JobwardenError, UsageError
from ..node import settings
from ..node.survey import survey
from ..text import printable
from . import suspects

VERSION = 1
# Longer than a job needs to end: Slurm's KillWait and UnkillableStepTimeout, and an ordinary epilog.
MIN_AGE = 300
# For each scheduler command. NHC fails a node whose checks take 30 s.
DEADLINE = 5


def check(min_age: float, confirm: Callable[[str], Mapping[str, Any]]) -> dict[str, Any]:
    """The result. `confirm` is given this host's name if it has a suspect, and returns what the scheduler proves."""
    if os.geteuid() != 0:
        raise UsageError("only root can see every user's processes, so only root can check a node")
    host = os.uname().nodename
    result: dict[str, Any] = {"version": VERSION, "host": host, "verdict": "healthy", "asked_scheduler": False}
    result.update(orphans=[], stuck_jobs=[], stuck_processes=[], summary="no orphans and no stuck jobs")
    try:
        if _has_suspect(min_age):
            result["asked_scheduler"] = True
            result.update(confirm(host))
    except UsageError:
        raise
    except (JobwardenError, OSError) as error:
        # A fault of the scheduler's or of ours would be on every node at once, and must not drain them all.
        result.update(verdict="unknown", summary=f"not checked: {error}")
    line = printable(f"{host}: {result['summary']}")
    return {**result, "changed": False, "failed": result["verdict"] == "unhealthy", "summary": line, "msg": line}


def _has_suspect(min_age: float) -> bool:
    """A live job's workers are never suspects, so they are left undisturbed unless one might explain a suspect."""
    rules = Rules(min_uid=settings.load()["min_uid"])
    return all(suspects.find(survey(with_workers=whole), rules, min_age) for whole in (False, True))
