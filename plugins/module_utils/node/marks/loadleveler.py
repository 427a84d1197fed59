# SPDX-License-Identifier: GPL-3.0-or-later
"""LoadLeveler."""

from __future__ import annotations

from ...decide.runs import Run
from .base import Marks


def step_run(step: str) -> Run:
    """A step is host.job.step, and the host is written with its domain in some places and without in others."""
    host, *rest = step.split(".")
    return Run("loadleveler", f"{host}.{rest[-2]}", rest[-1]) if len(rest) > 1 else Run("loadleveler", step, "", "?")


MARKS = Marks(
    "loadleveler", ("LOADL_STEP_ID",), lambda env: step_run(env["LOADL_STEP_ID"]), ("LoadL_startd", "LoadL_starter")
)
