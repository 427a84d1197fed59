# SPDX-License-Identifier: GPL-3.0-or-later
"""How a process names the job that it belongs to."""

from __future__ import annotations

from typing import NamedTuple

from .codec import crosses_the_wire


@crosses_the_wire
class Run(NamedTuple):
    scheduler: str
    job: str  # Slurm's raw id, never an array's
    task: str = ""  # for schedulers whose array tasks share one id
    cluster: str = ""  # on a surveyed process: set only if it is another cluster than the one we asked

    def __str__(self) -> str:
        return f"{self.job}.{self.task}" if self.task else self.job
