# SPDX-License-Identifier: GPL-3.0-or-later
"""salloc runs a job's script or shell on a login node. What that host can tell a cleanup, which ends nothing there."""

from __future__ import annotations

import re
from collections.abc import Mapping, Set

from ...decide.links import is_connection
from ...decide.runs import Run
from ...decide.snapshot import Process, Role, Snapshot

_SALLOC = re.compile(r"(\S*/)?salloc( |$)")
_SCRIPT = re.compile(r"(\S*/)?((ba|da|k|z|t?c|tcl)?sh|python|perl|ruby|julia|R|node)[\d.]* ")


def processes(snapshot: Snapshot, runs: Set[Run]) -> dict[int, Process]:
    """By pid, those that name the jobs, and their descendants."""
    found: dict[int, Process] = {}
    for process in snapshot.oldest_first():
        named = process.traits.named_jobs
        if not runs.isdisjoint(named) or (process.ppid in found and not named):
            found[process.pid] = process
    return found


def view(snapshot: Snapshot, runs: Set[Run]) -> Snapshot:
    """The host with only the jobs' processes. Their shell is the job, so what it starts is no login's."""
    own = processes(snapshot, runs)
    return snapshot._replace(processes=[_as_the_jobs(process, own) for process in own.values()])


def _as_the_jobs(process: Process, own: Mapping[int, Process]) -> Process:
    traits = process.traits
    is_plain_ssh = traits.role == Role.CLIENT and all(map(is_connection, traits.opened_links))
    if is_plain_ssh and not _is_in_a_script(process, own):
        return process  # typed at the terminal, so it is a person's like any other
    role = "" if traits.role == Role.LOGIN else traits.role
    return process._replace(traits=traits._replace(terminal=False, role=role))


def _is_in_a_script(process: Process, own: Mapping[int, Process]) -> bool:
    """Whether salloc's own command started it, with no interactive shell in between."""
    above = own.get(process.ppid)
    for _ in own:  # not for ever: pids used again during a scan could make a loop
        if above is None or above.traits.role == Role.LOGIN:
            break
        above = own.get(above.ppid)
    return process.ppid in own and above is None


def scripts(snapshot: Snapshot, runs: Set[Run]) -> list[Process]:
    """What may yet start a launch. A person's shell does not count.

    That is whatever has started a launch or an ssh, and salloc's own command if it is a script or runs others.
    """
    own = processes(snapshot, runs)
    sallocs = {process.pid for process in snapshot.processes if _SALLOC.match(process.command)}
    parents = {process.ppid for process in own.values()}
    starters = {process.ppid for process in own.values() if process.traits.role in (Role.LAUNCHER, Role.CLIENT)}

    def may_launch(process: Process) -> bool:
        if process.traits.role or process.pid in snapshot.own:
            return False
        is_command = process.ppid in sallocs and (process.pid in parents or bool(_SCRIPT.match(process.command)))
        return is_command or process.pid in starters

    return sorted(filter(may_launch, own.values()))
