# SPDX-License-Identifier: GPL-3.0-or-later
"""The ways of launching that leak, and the fix for each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..decide import links
from ..decide.evidence import Kind
from ..decide.plan import Plan
from ..decide.snapshot import Process, Role


class Launch(NamedTuple):
    meaning: str
    fix: str


LAUNCHES = {
    "mpi over ssh": Launch(
        "An MPI launcher started its ranks through ssh, where the scheduler cannot see them.",
        "Launch with srun, or with an mpirun that is built for the scheduler and not told to use ssh.",
    ),
    "mpi": Launch(
        "MPI ranks or daemons outlived their launcher.",
        "Launch with srun, or with an mpirun that is built for the scheduler and runs without ssh, setsid or nohup.",
    ),
    "ssh": Launch(
        "The job ran commands through ssh, where the scheduler cannot see them.",
        "Start them with the scheduler's own tool in place of ssh: srun, qrsh -inherit, pbsdsh or blaunch.",
    ),
    "background": Launch(
        "The job put processes in the background or made them daemons, and ended before they did.",
        "Drop setsid and nohup, end the script with wait, and stop servers in a trap on EXIT and TERM.",
    ),
    "other": Launch(
        "The evidence does not show how they were started.",
        "`jobwarden history --job ID` shows their commands, and what tied them to the job.",
    ),
    "unrecorded": Launch(
        "Version 0.1.0 ended these, and logged neither how they were launched nor what they held.",
        "`jobwarden history --job ID` shows their commands, and what tied them to the job.",
    ),
}


def launch_of(rows: Sequence[Mapping[str, Any]], plan: Plan) -> str:
    """How one job's leftovers were launched: a key of LAUNCHES."""
    kinds = {Kind(step["kind"]) for row in rows for step in row["evidence"]}
    # A chain holds only the strongest evidence, so the processes' own traits may say more.
    processes = _processes(rows, plan)
    is_mpi = bool(kinds & {Kind.LAUNCH, Kind.LAUNCHER_GONE}) or any(map(_is_mpi, processes))
    over_ssh = bool(kinds & {Kind.CONNECTION, Kind.SSH_ORIGIN}) or any(map(_came_by_ssh, processes))
    if is_mpi:
        return "mpi over ssh" if over_ssh else "mpi"
    if over_ssh:
        return "ssh"
    return "background" if kinds - {Kind.STORED, Kind.DESCENT} else "other"


def _processes(rows: Sequence[Mapping[str, Any]], plan: Plan) -> list[Process]:
    leaked = {(row["host"], row["pid"]) for row in rows}
    snapshots = {host: plan.observation.snapshots[host] for host, _ in leaked}
    return [each for host, snapshot in snapshots.items() for each in snapshot.processes if (host, each.pid) in leaked]


def _came_by_ssh(process: Process) -> bool:
    return any(map(links.is_connection, process.traits.started_via))


def _is_mpi(process: Process) -> bool:
    traits = process.traits
    names_a_launch = not all(map(links.is_connection, traits.started_via))
    return names_a_launch or traits.mpi_rank or traits.role in (Role.MPI_DAEMON, Role.LAUNCHER)
