# SPDX-License-Identifier: GPL-3.0-or-later
"""The scheduler back ends, and the choice between them."""

from __future__ import annotations

from ..errors import JobwardenError, UsageError
from ..head import Head
from .base import Scheduler
from .gridengine import GridEngine
from .local import Local
from .slurm import Slurm

BACK_ENDS: dict[str, type[Scheduler]] = {back_end.name: back_end for back_end in (GridEngine, Slurm, Local)}


def choose(head: Head, name: str | None = None) -> Scheduler:
    """The named back end; by default the site's setting, or else the one scheduler that is set up on the head."""
    if name in (None, "auto"):
        name = head.facts.settings["scheduler"]
    if name == "auto":
        return _detect(head)
    if name not in BACK_ENDS:
        raise UsageError(f"there is no scheduler {name!r}; choose from auto, {', '.join(BACK_ENDS)}")
    return BACK_ENDS[name](head)


def _detect(head: Head) -> Scheduler:
    programs = head.installed(*(back_end.program for back_end in BACK_ENDS.values() if back_end.program))
    found = [back_end(head) for back_end in BACK_ENDS.values() if back_end.program in programs]
    if len(found) > 1:
        found = [scheduler for scheduler in found if scheduler.is_configured()] or found
    if len(found) > 1:
        names = " and ".join(scheduler.name for scheduler in found)
        raise UsageError(
            f"{head.facts.hostname} has {names}, and one id can mean a job in each. "
            f"Choose with --scheduler {found[0].name} or -e scheduler={found[0].name}."
        )
    if not found:
        raise JobwardenError(
            f"no scheduler's commands are on the PATH of {head.facts.hostname}. Run this on the head node, "
            "name it as scheduler_host, or choose the scheduler `local`."
        )
    return found[0]
