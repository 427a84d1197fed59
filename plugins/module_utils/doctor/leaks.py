# SPDX-License-Identifier: GPL-3.0-or-later
"""The settings that let a job's processes outlive it, each with its fix."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from ..errors import SchedulerError
from ..node.commands import Command
from ..schedulers.base import Scheduler
from ..schedulers.slurm import Slurm
from . import logins
from .finding import OK, WARN, Advice, Check, Replies

# Each of these gives a job an extern step on all of its nodes, which is what pam_slurm_adopt puts a login in.
_CONTAINING_FLAGS = {"contain", "runinjob", "x11"}


def examine(scheduler: Scheduler, replies: Replies) -> list[Check]:
    """Why this cluster leaks. Only Slurm's and Grid Engine's settings are known."""
    try:
        if isinstance(scheduler, Slurm):
            found = list(slurm(scheduler.config, replies))
        elif scheduler.name == "gridengine":
            found = [*_extra_group(scheduler), *_loose_environments(scheduler)]
        else:
            return []
    except SchedulerError as error:
        return [Check("leaks", WARN, f"the scheduler's settings could not be read: {error}")]
    return [Check("leaks", WARN, *each) for each in found] or [Check("leaks", OK, "no setting is known to cause any")]


def slurm(config: Mapping[str, str], replies: Replies) -> Iterator[Advice]:
    """The advice for `scontrol show config` and the nodes' replies."""
    tracking = config.get("ProctrackType", "")
    if tracking in ("proctrack/linuxproc", "proctrack/pgid"):
        yield Advice(
            f"{tracking} loses a process that detaches",
            "Set ProctrackType=proctrack/cgroup in slurm.conf, and restart slurmctld and each slurmd.",
        )
    if not _CONTAINING_FLAGS.intersection(config.get("PrologFlags", "").lower().split(",")):
        yield Advice("jobs have no cgroup for what they start over ssh", "Add Contain to PrologFlags in slurm.conf.")
    if not replies:
        yield Advice("no node answered, so it is not known whether a login joins its job", "")
    yield from logins.by_host(replies, logins.adoption)


def _extra_group(scheduler: Scheduler) -> Iterator[Advice]:
    """Grid Engine finds a job's detached processes by the extra group that it gives them."""
    # Son of Grid Engine 8.1 has it on unless it is turned off. Sun's had it off.
    default = "true" if scheduler.head.run(Command(["qconf", "-help"])).stdout.startswith("SGE 8.1.") else "false"
    names = ["global", *_names(scheduler, "-sconfl")]  # a host's own execd_params replaces the global one whole
    text = scheduler.ask(Command(["qconf", "-sconf", ",".join(names)])).replace("\\\n", " ")
    for parameters in re.findall(r"^execd_params\s+(.*)", text, re.MULTILINE) or [""]:
        setting = re.search(r"ENABLE_ADDGRP_KILL(?:=(\w+))?", parameters, re.IGNORECASE)
        value = (setting[1] or "true") if setting else default
        if value.lower() not in ("true", "1"):
            yield Advice(
                "ENABLE_ADDGRP_KILL is off, so only a job's process group is killed",
                "Put ENABLE_ADDGRP_KILL=true in execd_params with `qconf -mconf`, and in any host's own execd_params.",
            )
            return


def _loose_environments(scheduler: Scheduler) -> Iterator[Advice]:
    loose = []
    for name in _names(scheduler, "-spl"):
        text = scheduler.ask(Command(["qconf", "-sp", name]))
        spans_hosts = not re.search(r"^allocation_rule\s+\$pe_slots", text, re.MULTILINE)
        if spans_hosts and re.search(r"^control_slaves\s+FALSE", text, re.MULTILINE):
            loose.append(name)
    if loose:
        yield Advice(
            f"the parallel environments {', '.join(loose)} span hosts and do not track their ranks",
            "Set control_slaves TRUE with `qconf -mp`, and let the MPI start its daemons with qrsh.",
        )


def _names(scheduler: Scheduler, option: str) -> list[str]:
    output = scheduler.head.run(Command(["qconf", option]))  # it fails when there are none
    return output.stdout.split() if output.status == 0 else []
