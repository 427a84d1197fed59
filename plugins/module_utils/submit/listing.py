# SPDX-License-Identifier: GPL-3.0-or-later
"""List and describe jobs."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from .. import hostlist
from ..decide.runs import Run
from ..errors import UsageError
from ..schedulers.base import Job, Scheduler, State, families
from ..schedulers.units import clock
from ..text import printable, table
from . import endings
from .endings import Trail
from .receipts import Receipt

VERSION = 1
STATES = tuple(state.value for state in State)


def list_jobs(
    scheduler: Scheduler, ids: Sequence[str] | None = None, owner: str | None = None, states: Collection[str] = ()
) -> dict[str, Any]:
    """Jobs that have ended are shown if they are named, or if that state is asked for."""
    if unknown := set(states) - set(STATES):
        raise UsageError(f"there is no state {min(unknown)!r}; choose from {', '.join(STATES)}")
    if ids is not None and not ids:
        raise UsageError("the job id is empty")
    if owner is not None:
        uid = scheduler.head.uid(owner)
        owner = scheduler.head.users(uid)[uid]
    missing: list[str] = []
    if ids is None:
        rows = [_row(job, None) for job in scheduler.describe(owner=owner) if job.alive or states]
    else:
        rows, missing = _named(scheduler, ids)
    rows = [row for row in rows if owner in (None, row["owner"]) and (not states or row["state"] in states)]
    found = {"jobs": rows, "missing": missing, "notes": scheduler.head.notes}
    return {"version": VERSION, "changed": False, "scheduler": scheduler.name, **found}


def _named(scheduler: Scheduler, ids: Sequence[str]) -> tuple[list[dict[str, Any]], list[str]]:
    trails = [Trail(scheduler, selector) for selector in dict.fromkeys(map(scheduler.parse_id, ids))]
    by_number = families(scheduler.describe([trail.selector for trail in trails]))
    listed = {}
    for trail in trails:
        family = by_number.get(trail.selector.number, ())
        trail.observe(family)
        listed[trail] = [job for job in family if trail.selector.covers(job)]
    endings.consult_history(scheduler, [trail for trail in trails if not listed[trail]])
    rows, missing = {}, []
    for trail in trails:
        jobs = listed[trail] or _remembered(trail)
        rows.update({job.id: _row(job, trail.receipt) for job in jobs})
        missing += [] if jobs else [trail.selector.id]
    return list(rows.values()), missing


def _remembered(trail: Trail) -> list[Job]:
    """A job that the scheduler no longer lists, from its receipt or the accounts."""
    verdict, selector, receipt = trail.verdict(), trail.selector, trail.receipt
    if not verdict:
        return []
    if receipt:
        name, owner = receipt.name, trail.scheduler.head.users(receipt.uid)[receipt.uid]
    elif trail.last:
        name, owner = trail.last.name, trail.last.owner
    else:
        return []
    job = Job(selector.id, selector.number, Run(trail.scheduler.name, selector.number), name, owner, State.ENDED, "")
    return [job._replace(submitted=receipt and receipt.submitted, ending=verdict[0])]


def _row(job: Job, receipt: Receipt | None) -> dict[str, Any]:
    return {
        "job": job.id,
        "name": job.name,
        "owner": job.owner,
        "state": job.state.value,
        "native_state": job.native_state,
        "reason": job.reason or None,
        "queue": job.queue or None,
        "slots": job.slots or None,
        "hosts": list(job.hosts),
        "submitted": job.submitted,
        "started": job.started,
        "time_limit": job.time_limit,
        "directory": job.directory or None,
        "run_dir": receipt and receipt.run_dir,
        "outcome": job.ending and job.ending.outcome.value,
        "exit_status": job.ending and job.ending.exit_status,
    }


def lines(jobs: Sequence[Mapping[str, Any]]) -> list[str]:
    if not jobs:
        return ["No jobs."]
    now = time.time()
    header = ("JOB", "NAME", "OWNER", "STATE", "QUEUE", "SLOTS", "NODES", "TIME", "LIMIT", "HOSTS OR REASON")
    rows = (
        (
            *(job["job"], job["name"], job["owner"], job["outcome"] or job["state"], job["queue"] or "-"),
            *(job["slots"] or "-", len(job["hosts"]) or "-"),
            clock(max(0, now - job["started"])) if job["started"] and job["state"] != "ended" else "-",
            clock(job["time_limit"]) if job["time_limit"] else "-",
            hostlist.fold(job["hosts"]) if job["hosts"] else job["reason"] or "",
        )
        for job in jobs
    )
    return table(header, rows, right=("SLOTS", "NODES", "TIME", "LIMIT"))


def descriptions(jobs: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """Every field that has a value, one to a line."""
    for index, job in enumerate(jobs):
        shown = {
            **job,
            "hosts": hostlist.fold(job["hosts"]),
            "time_limit": job["time_limit"] and clock(job["time_limit"]),
            **{
                name: time.strftime("%F %T", time.localtime(job[name]))
                for name in ("submitted", "started")
                if job[name]
            },
        }
        yield from [""] * bool(index)
        yield from (f"{name:<13} {printable(str(value))}" for name, value in shown.items() if value not in (None, ""))
