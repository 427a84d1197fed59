# SPDX-License-Identifier: GPL-3.0-or-later
"""salloc runs a job's script or shell on a login node. What that host can tell a cleanup, which ends nothing there."""

from __future__ import annotations

import re
from collections.abc import Set

from ...decide.links import is_connection
from ...decide.runs import Run
from ...decide.snapshot import Process, Role, Snapshot

_SALLOC = re.compile(r"(\S*/)?salloc( |$)")
_SCRIPT = re.compile(r"(\S*/)?((ba|da|k|z|t?c|tcl)?sh|python|perl|ruby|julia|R|node)[\d.]* ")


def processes(snapshot: Snapshot, runs: Set[Run]) -> dict[int, Process]:
    """By pid, those that name the jobs, and their descendants."""
    found: dict[int, Process] = {}
    for process in sorted(snapshot.processes, key=lambda process: (process.start, process.pid)):
        if not runs.isdisjoint(process.traits.names) or (process.ppid in found and not process.traits.names):
            found[process.pid] = process
    return found


def view(snapshot: Snapshot, runs: Set[Run]) -> Snapshot:
    """Their shell is the job, so an MPI launch in it is no login's. A plain ssh from its terminal still is."""

    def unsheltered(process: Process) -> Process:
        traits = process.traits
        if traits.role == Role.CLIENT and all(map(is_connection, traits.opened_links)):
            return process
        return process._replace(
            traits=traits._replace(terminal=False, role="" if traits.role == Role.LOGIN else traits.role)
        )

    return snapshot._replace(processes=list(map(unsheltered, processes(snapshot, runs).values())))


def scripts(snapshot: Snapshot, runs: Set[Run]) -> list[Process]:
    """What may yet start a launch. A person's shell does not count.

    That is whatever has started one or an ssh, and salloc's own command if it is a script or runs others.
    """
    own = processes(snapshot, runs)
    sallocs = {p.pid for p in snapshot.processes if _SALLOC.match(p.command)}
    parents = {process.ppid for process in own.values()}
    found = {process.ppid for process in own.values() if process.traits.role in (Role.LAUNCHER, Role.CLIENT)}
    found |= {pid for pid, p in own.items() if p.ppid in sallocs and (pid in parents or _SCRIPT.match(p.command))}
    return [own[pid] for pid in sorted(found & own.keys()) if not own[pid].traits.role and pid not in snapshot.own]
