# SPDX-License-Identifier: GPL-3.0-or-later
"""The scheduler's settings that let a job's processes outlive it, each with its fix."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..errors import SchedulerError
from ..hostlist import fold
from ..node.commands import Command
from ..schedulers.base import Scheduler
from ..schedulers.slurm import Slurm
from ..text import shorten
from .finding import OK, WARN, Check

Replies = Mapping[str, Mapping[str, Any]]


def examine(scheduler: Scheduler, replies: Replies) -> list[Check]:
    try:
        if isinstance(scheduler, Slurm):
            found = list(_slurm(scheduler.config, replies))
        elif scheduler.name == "gridengine":
            found = list(_gridengine(scheduler))
        else:
            return []
    except SchedulerError as error:
        return [Check("leaks", WARN, f"the scheduler's settings could not be read: {error}")]
    return [Check("leaks", WARN, *each) for each in found] or [Check("leaks", OK, "no setting is known to cause any")]


def _slurm(config: Mapping[str, str], replies: Replies) -> Iterator[tuple[str, str]]:
    tracking = config.get("ProctrackType", "")
    if tracking in ("proctrack/linuxproc", "proctrack/pgid"):
        yield f"{tracking} loses a process that detaches", "Set ProctrackType=proctrack/cgroup in slurm.conf."
    if "contain" not in config.get("PrologFlags", "").lower():
        yield "jobs have no cgroup for what they start over ssh", "Set PrologFlags=contain in slurm.conf."
    if without := [host for host, reply in replies.items() if not reply["adopts"]]:
        cause = f"{shorten(fold(without), 200)}: ranks started over ssh do not join their job"
        yield cause, "Add `account required pam_slurm_adopt.so` to sshd's PAM stack."


def _gridengine(scheduler: Scheduler) -> Iterator[tuple[str, str]]:
    config = scheduler.ask(Command(["qconf", "-sconf"])).replace("\\\n", " ")
    if not re.search(r"^execd_params.*ENABLE_ADDGRP_KILL=(true|1)", config, re.MULTILINE | re.IGNORECASE):
        cause = "ENABLE_ADDGRP_KILL is not set, and most versions then kill only a job's process group"
        yield cause, "Add ENABLE_ADDGRP_KILL=true to execd_params with `qconf -mconf`."
    names = scheduler.head.run(Command(["qconf", "-spl"]))  # it fails when there are none
    environments = names.stdout.split() if names.status == 0 else []
    loose = [
        name
        for name in environments
        if re.search(r"^control_slaves\s+FALSE", text := scheduler.ask(Command(["qconf", "-sp", name])), re.MULTILINE)
        and not re.search(r"^allocation_rule\s+\$pe_slots", text, re.MULTILINE)
    ]
    if loose:
        cause = f"the parallel environments {', '.join(loose)} span hosts and do not track their ranks"
        yield cause, "Set control_slaves TRUE with `qconf -mp`, and let the MPI start its daemons with qrsh."
