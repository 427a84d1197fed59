# SPDX-License-Identifier: GPL-3.0-or-later
"""The reader for each scheduler."""

from __future__ import annotations

from .base import Scheduler
from .gridengine import GridEngine
from .gridengine.reader import GridEngineReader
from .reader import Reader
from .slurm import Slurm
from .slurm.reader import SlurmReader


def reader_for(scheduler: Scheduler) -> Reader:
    if isinstance(scheduler, GridEngine):
        return GridEngineReader(scheduler)
    if isinstance(scheduler, Slurm):
        return SlurmReader(scheduler)
    return Reader(scheduler)
