# SPDX-License-Identifier: GPL-3.0-or-later
"""The scheduler back ends, and the choice between them."""

from __future__ import annotations

from ..errors import ChoiceError, JobwardenError, UsageError
from ..hosts.head import Head
from .base import Scheduler

# For each, a program that only it installs: qsub, qstat and bjobs also come as wrappers round other schedulers.
# Maui has most of Moab's commands, and is no scheduler here: Torque answers for it.
PROGRAMS = {
    "gridengine": "qconf",
    "slurm": "scontrol",
    "pbs": "pbs_rstat",
    "torque": "qchkpt",
    "moab": "msub",
    "loadleveler": "llq",
    "lsf": "bhosts",
}
NAMES = (*PROGRAMS, "local")


def back_end(name: str) -> type[Scheduler]:
    """Only the one that is asked for is loaded. The imports are written out because Ansible bundles no others."""
    if name == "gridengine":
        from .gridengine import GridEngine

        return GridEngine
    if name == "slurm":
        from .slurm import Slurm

        return Slurm
    if name == "pbs":
        from .pbs import Pbs

        return Pbs
    if name == "torque":
        from .torque import Torque

        return Torque
    if name == "moab":
        from .moab import Moab

        return Moab
    if name == "loadleveler":
        from .loadleveler import LoadLeveler

        return LoadLeveler
    if name == "lsf":
        from .lsf import Lsf

        return Lsf
    if name == "local":
        from .local import Local

        return Local
    raise UsageError(f"there is no scheduler {name!r}; choose from auto, {', '.join(NAMES)}")


def choose(head: Head, name: str | None = None) -> Scheduler:
    """The named back end; by default the site's setting, or else the one scheduler that is set up on the head."""
    if name in (None, "auto"):
        name = head.facts.settings["scheduler"]
    if name == "auto":
        return _detect(head)
    return back_end(str(name))(head)


def _detect(head: Head) -> Scheduler:
    installed = head.installed(*PROGRAMS.values())
    found = [back_end(name)(head) for name, program in PROGRAMS.items() if program in installed]
    if len(found) > 1:
        found = [scheduler for scheduler in found if scheduler.is_configured()] or found
    if len(found) > 1:
        raise ChoiceError(head.facts.hostname, [scheduler.name for scheduler in found])
    if not found:
        raise JobwardenError(
            f"no scheduler's commands are on the PATH of {head.facts.hostname}. Run this on the head node, "
            "name it as scheduler_host, or choose the scheduler `local`."
        )
    return found[0]
