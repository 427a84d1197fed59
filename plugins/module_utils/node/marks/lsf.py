# SPDX-License-Identifier: GPL-3.0-or-later
"""LSF."""

from __future__ import annotations

from ...decide.runs import Run
from .base import Environment, Marks


def _named(env: Environment) -> Run:
    # LSF always sets the index, to 0 outside arrays. An id set by hand protects a process and condemns none.
    return Run("lsf", env["LSB_JOBID"], env.get("LSB_JOBINDEX", "").lstrip("0"), "" if "LSB_JOBINDEX" in env else "?")


# sbatchd starts a job through a res of its owner's, and the host's own res starts blaunch's tasks.
MARKS = Marks("lsf", ("LSB_JOBID", "LSB_JOBINDEX"), _named, ("sbatchd", "res", "lim"), starters=("sbatchd", "res"))
