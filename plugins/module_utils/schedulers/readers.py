# SPDX-License-Identifier: GPL-3.0-or-later
"""The reader for each scheduler."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from .base import Scheduler
from .reader import Reader

if TYPE_CHECKING:
    from .gridengine import GridEngine
    from .slurm import Slurm


def reader_for(scheduler: Scheduler) -> Reader:
    """As with the back ends, only the one that is asked for is loaded."""
    if scheduler.name == "gridengine":
        from .gridengine.reader import GridEngineReader

        return GridEngineReader(cast("GridEngine", scheduler))
    if scheduler.name == "slurm":
        from .slurm.reader import SlurmReader

        return SlurmReader(cast("Slurm", scheduler))
    return Reader(scheduler)
