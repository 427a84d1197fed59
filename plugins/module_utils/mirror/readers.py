# SPDX-License-Identifier: GPL-3.0-or-later
"""The reader for each scheduler."""

from __future__ import annotations

from ..schedulers.base import Scheduler
from ..schedulers.gridengine import GridEngine
from ..schedulers.gridengine.reader import GridEngineReader
from ..schedulers.slurm import Slurm
from ..schedulers.slurm.reader import SlurmReader
from .reader import Reader


def reader_for(scheduler: Scheduler) -> Reader:
    if isinstance(scheduler, GridEngine):
        return GridEngineReader(scheduler)
    if isinstance(scheduler, Slurm):
        return SlurmReader(scheduler)
    return Reader(scheduler)
