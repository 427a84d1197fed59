# SPDX-License-Identifier: GPL-3.0-or-later
"""salloc runs a job's script or shell on a login node. What that host can tell a cleanup, which ends nothing there."""

from __future__ import annotations

import re
from collections.abc import Set

from ..processes.links import is_connection
from ..processes.snapshot import Process, Role, Snapshot
from ..runs import Run

_SALLOC = re.compile(r"(\S*/)?salloc( |$)")
_SCRIPT = re.compile(r"(\S*/)?((ba|da|k|z|t?c|tcl)?sh|python|perl|ruby|julia|R|node)[\d.]* ")


def processes(snapshot: Snapshot, runs: Set[Run]) -> dict[int, Process]:
    """By pid, those that name the jobs, and their descendants."""
    found: dict[int, Process] = {}
    for process in sorted(snapshot.processes, key=lambda process: (process.start, process.pid)):
        if not runs.isdisjoint(process.clues.names) or (process.ppid in found and not process.clues.names):
            found[process.pid] = process
    return found


def view(snapshot: Snapshot, runs: Set[Run]) -> Snapshot:
    """Their shell is the job, so an MPI launch in it is no login's. A plain ssh from its terminal still is."""

    def unsheltered(process: Process) -> Process:
        clues = process.clues
        if clues.role == Role.CLIENT and all(map(is_connection, clues.holds)):
            return process
        return process._replace(
            clues=clues._replace(terminal=False, role="" if clues.role == Role.LOGIN else clues.role)
        )

    return snapshot._replace(processes=list(map(unsheltered, processes(snapshot, runs).values())))


def scripts(snapshot: Snapshot, runs: Set[Run]) -> list[Process]:
    """What may yet start a launch. A person's shell does not count.

    That is whatever has started one or an ssh, and salloc's own command if it is a script or runs others.
    """
    own = processes(snapshot, runs)
    sallocs = {p.pid for p in snapshot.processes if _SALLOC.match(p.command)}
    parents = {process.ppid for process in own.values()}
    found = {process.ppid for process in own.values() if process.clues.role in (Role.LAUNCHER, Role.CLIENT)}
    found |= {pid for pid, p in own.items() if p.ppid in sallocs and (pid in parents or _SCRIPT.match(p.command))}
    return [own[pid] for pid in sorted(found & own.keys()) if not own[pid].clues.role and pid not in snapshot.own]
