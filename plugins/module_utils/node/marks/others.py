# SPDX-License-Identifier: GPL-3.0-or-later
"""Schedulers that have no back end. Their jobs are recognised so that they are left alone."""

from __future__ import annotations

from ...decide.runs import Run
from .base import Marks


def _by_variable(scheduler: str, variable: str, *daemons: str) -> Marks:
    return Marks(scheduler, (variable,), lambda env: Run(scheduler, env[variable]), daemons)


MARKS = (
    _by_variable("flux", "FLUX_JOB_ID"),
    _by_variable("oar", "OAR_JOB_ID"),
    _by_variable("htcondor", "_CONDOR_JOB_AD", "condor_startd", "condor_starter"),
)
