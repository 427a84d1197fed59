# SPDX-License-Identifier: GPL-3.0-or-later
"""The `local` scheduler: two variables, and a shell that keeps the job."""

from __future__ import annotations

from ...decide.runs import Run
from .base import Environment, Marks, Supervision, Suspect

JOB = "JOBWARDEN_JOB_ID"
HOST = "JOBWARDEN_JOB_HOST"
SUPERVISOR = "jobwarden-local"


def _named(env: Environment) -> Run | None:
    return Run("local", env[JOB], "", env[HOST]) if HOST in env else None


def _supervision(shell: Suspect) -> Supervision | None:
    if list(shell.argv[:1]) != [SUPERVISOR] or not shell.leader:
        return None
    return Supervision(Run("local", f"{shell.pid}-{shell.start}"))


MARKS = Marks("local", (JOB, HOST), _named, supervisors=("sh",), supervision=_supervision)
