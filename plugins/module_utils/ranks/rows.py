# SPDX-License-Identifier: GPL-3.0-or-later
"""Launches as the rows of a result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..hostlist import natural
from ..schedulers.base import Job
from . import trouble
from .views import Member, Namespace, program_of


class Launch(NamedTuple):
    """A namespace, with what the scheduler says of it."""

    namespace: Namespace
    job: Job | None  # None unless it is in the chosen scheduler's listing
    user: str
    is_seen_whole: bool  # every host that may have one of its ranks has answered


def of_launches(launches: Sequence[Launch], chosen: Sequence[Job], with_daemons: bool) -> dict[str, list[Any]]:
    """A result's namespaces, jobs, ranks and daemons. A job that was chosen is listed even if it has no rank."""
    found: dict[str, list[Any]] = {"namespaces": list(map(_namespace, launches)), "ranks": [], "daemons": []}
    jobs = {job.id: job for job in chosen}
    rank_counts: Counter[str] = Counter()
    for launch in launches:
        namespace = launch.namespace
        for member, its_trouble in zip(namespace.ranks, trouble.of_ranks(namespace)):
            found["ranks"].append({**_process(launch, member), "trouble": its_trouble})
        if with_daemons:
            found["daemons"] += [_process(launch, each) for each in [namespace.launcher, *namespace.daemons] if each]
        if launch.job:
            jobs[launch.job.id] = launch.job
            rank_counts[launch.job.id] += len(namespace.ranks)
    found["jobs"] = [_job(job, rank_counts[job.id]) for job in jobs.values()]
    return found


def _job(job: Job, ranks: int) -> dict[str, Any]:
    described = {"job": job.id, "name": job.name, "owner": job.owner, "state": job.state.value}
    return {**described, "hosts": list(job.hosts), "ranks": ranks}


def _identity(launch: Launch) -> dict[str, Any]:
    run = launch.namespace.run
    job = launch.job.id if launch.job else run and str(run)
    return {"job": job, "scheduler": run and run.scheduler, "namespace": launch.namespace.name, "user": launch.user}


def _namespace(launch: Launch) -> dict[str, Any]:
    namespace, launcher = launch.namespace, launch.namespace.launcher
    # A rank on a host that we did not see is not known to be missing, and one with no number may be any of them.
    may_all_be_there = None in namespace.numbers and len(namespace.ranks) >= (namespace.size or 0)
    return {
        **_identity(launch),
        "mpi": namespace.mpi,
        "launcher": launcher and {"host": launcher.host, "pid": launcher.process.pid},
        "size": namespace.size,
        "ranks": len(namespace.ranks),
        "hosts": sorted({member.host for member in namespace.ranks}, key=natural),
        "missing": namespace.missing if launch.is_seen_whole and not may_all_be_there else [],
    }


def _process(launch: Launch, member: Member) -> dict[str, Any]:
    process = member.process
    return {
        **_identity(launch),
        "rank": member.rank,
        "local_rank": member.local_rank,
        "host": member.host,
        "pid": process.pid,
        "state": process.state,
        "program": program_of(process).strip("[]"),
        "command": process.command,
        "cpu_percent": member.cpu,
        "cpu_seconds": round(process.cpu, 2),
        "memory_bytes": process.memory,
        "gpus": list(process.gpus),
    }
