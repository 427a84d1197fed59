# SPDX-License-Identifier: GPL-3.0-or-later
"""Grid Engine: variables, the shepherd and its spool directory, and the extra group."""

from __future__ import annotations

import os
import re

from ...decide.runs import Run
from .. import proc
from .base import Environment, Marks, Supervision, Suspect

_SPOOL = re.compile(r"/active_jobs/(\d+)\.(\d+)(?:/[^/]+)?$", re.ASCII)


def _named(env: Environment) -> Run | None:
    # JOB_ID is a name that anyone might use, so the spool directory has to agree.
    spool = _SPOOL.search(env.get("SGE_JOB_SPOOL_DIR", ""))
    task = env.get("SGE_TASK_ID", "undefined")
    if not spool or spool[1] != env["JOB_ID"] or spool[2] != ("1" if task == "undefined" else task):
        return None
    cell = f"{env['SGE_ROOT'].rstrip('/')}/{env.get('SGE_CELL', 'default')}" if "SGE_ROOT" in env else ""
    return Run("gridengine", spool[1], "" if task == "undefined" else task, cell)


def _supervision(shepherd: Suspect) -> Supervision | None:
    if shepherd.uid != 0:
        return None
    # Debian's shepherd has no job id in its name, but every shepherd works in its job's spool directory.
    try:
        places = [os.readlink(f"{proc.ROOT}/{shepherd.pid}/cwd")]
    except OSError:  # only root may look; the job's variables say where it is, and its pid file confirms that
        places = [env.get("SGE_JOB_SPOOL_DIR", "") for env in shepherd.children]
        places = [place for place in places if _number(place, "pid") == shepherd.pid]
    for place in places:
        if spool := _SPOOL.search(place):
            config = _text(place, "config")
            task = "" if "\nja_task_id=0\n" in config else spool[2]
            script = (_number(place, "job_pid") or 0) if config else None
            return Supervision(Run("gridengine", spool[1], task), _number(place, "addgrpid"), script)
    return Supervision(Run("gridengine", "?"))


def _text(directory: str, name: str) -> str:
    try:
        with open(f"{directory}/{name}", errors="replace") as file:
            return file.read(1 << 16)
    except OSError:
        return ""


def _number(directory: str, name: str) -> int | None:
    text = _text(directory, name).strip()
    return int(text) if text.isdecimal() else None


MARKS = Marks(
    "gridengine",
    ("JOB_ID", "SGE_TASK_ID", "SGE_JOB_SPOOL_DIR", "SGE_ROOT", "SGE_CELL"),
    _named,
    daemons=("sge_execd", "sge_qmaster", "sge_shadowd", "sge_coshepherd"),
    supervisors=("sge_shepherd",),
    supervision=_supervision,
)
