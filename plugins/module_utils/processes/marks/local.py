# SPDX-License-Identifier: GPL-3.0-or-later
"""The `local` scheduler: two variables, and a shell that keeps the job."""

from __future__ import annotations

from ...runs import Run
from .base import Environment, Keeping, Marks, Suspect

JOB = "JOBWARDEN_JOB_ID"
HOST = "JOBWARDEN_JOB_HOST"
KEEPER = "jobwarden-local"


def _named(env: Environment) -> Run | None:
    return Run("local", env[JOB], "", env[HOST]) if HOST in env else None


def _keeping(shell: Suspect) -> Keeping | None:
    if list(shell.argv[:1]) != [KEEPER] or not shell.leader:
        return None
    return Keeping(Run("local", f"{shell.pid}-{shell.start}"))


MARKS = Marks("local", (JOB, HOST), _named, keepers=("sh",), keeping=_keeping)
