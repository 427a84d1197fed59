# SPDX-License-Identifier: GPL-3.0-or-later
"""Schedulers that have no back end. Their jobs are recognised so that they are left alone."""

from __future__ import annotations

import os

from ...decide.runs import Run
from .base import Environment, Marks

_FLUX_RUN_DIRECTORY = "/run/flux"  # of the instance that is a host's own scheduler


def _by_variable(scheduler: str, variable: str, *daemons: str) -> Marks:
    return Marks(scheduler, (variable,), lambda env: Run(scheduler, env[variable]), daemons)


def _flux_job(env: Environment) -> Run | None:
    """Elsewhere, Flux is a program that runs inside a job or a login, and what it starts belongs to that."""
    return Run("flux", env["FLUX_JOB_ID"]) if os.path.isdir(_FLUX_RUN_DIRECTORY) else None


MARKS = (
    Marks("flux", ("FLUX_JOB_ID",), _flux_job),
    _by_variable("oar", "OAR_JOB_ID"),
    _by_variable("htcondor", "_CONDOR_JOB_AD", "condor_startd", "condor_starter"),
)
