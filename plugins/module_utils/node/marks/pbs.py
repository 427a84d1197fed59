# SPDX-License-Identifier: GPL-3.0-or-later
"""PBS Pro, Torque, and Moab on top of either. All three set PBS_JOBID."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ...decide.runs import Run
from .base import Environment, Marks

SCHEDULERS = ("pbs", "torque", "moab")
_ID = re.compile(r"((?:[A-Za-z][\w-]*\.)?\d+)(?:\[(\d*)\])?(?:\.([^.]+).*)?", re.ASCII)


def moab_run(own: str, below: str) -> Run:
    """A job that is submitted from inside another inherits its MOAB_JOBID, so the manager's id is part of the name."""
    job, _, task = own.rstrip("]").partition("[")
    number = match[1] if (match := _ID.fullmatch(below)) else below
    return Run("moab", job if number == job else f"{job}/{number}", task)


def _named(env: Environment) -> Run:
    shown = env["PBS_JOBID"]
    scheduler = "torque" if env.get("PBS_VERSION", "").startswith("TORQUE") else "pbs"
    match = _ID.fullmatch(shown)
    if not match or "PBS_ENVIRONMENT" not in env:  # set by hand: it protects a process and condemns none
        return Run(scheduler, shown, "", "?")
    if "MOAB_JOBID" in env:
        return moab_run(env["MOAB_JOBID"], shown)
    return _run(scheduler, match)


def _run(scheduler: str, match: re.Match[str]) -> Run:
    return Run(scheduler, match[1] + ("" if match[2] is None else "[]"), match[2] or "", match[3] or "")


def as_asked(run: Run, clusters: Mapping[str, Sequence[str]]) -> Run:
    """Only PBS_VERSION tells Torque from PBS Pro, and LAM does not pass it on. The server's name settles it too."""
    other = {"pbs": "torque", "torque": "pbs"}.get(run.scheduler, "")
    return run._replace(scheduler=other) if other in clusters and run.cluster in ("", *clusters[other]) else run


def in_epilog(env: Environment, scheduler: str) -> tuple[Run, str] | None:
    """The job that has ended and its owner's name. pbs_mom gives them as arguments, and our script passes them on."""
    match, owner = _ID.fullmatch(env.get("JOBWARDEN_EPILOG_JOB", "")), env.get("JOBWARDEN_EPILOG_USER")
    return (_run(scheduler, match), owner) if scheduler in ("pbs", "torque") and match and owner else None


MARKS = Marks(
    "pbs",
    ("PBS_JOBID", "PBS_ENVIRONMENT", "PBS_VERSION", "MOAB_JOBID"),
    _named,
    daemons=("pbs_mom",),
    starters=("pbs_mom",),
)
