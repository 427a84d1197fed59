# SPDX-License-Identifier: GPL-3.0-or-later
"""Wait for jobs to end, with one query a round however many they are."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..errors import SchedulerError, UsageError
from ..schedulers.base import Job, Outcome, Scheduler, State, families
from ..text import count, printable, shorten, spans
from . import endings
from .endings import Trail
from .stuck_jobs import Obstacles

VERSION = 1
# Seconds for which we bear with a scheduler that has stopped answering, as it does while it restarts.
OUTAGE = 300
# Seconds for a job's last note to cross a file server.
NOTE_DELAY = 2


def wait(
    scheduler: Scheduler, ids: Sequence[str], timeout: float | None = None, interval: float | None = None
) -> dict[str, Any]:
    """It has failed unless every job completed."""
    if not ids:
        raise UsageError("name a job to wait for")
    if (timeout is not None and timeout < 0) or (interval is not None and interval <= 0):
        raise UsageError("the timeout cannot be negative, and the interval must be more than 0")
    trails = [Trail(scheduler, selector) for selector in dict.fromkeys(map(scheduler.parse_id, ids))]
    end = time.monotonic() + (math.inf if timeout is None else timeout)
    obstacles = Obstacles(scheduler)
    _show(trails, obstacles.look(trails))
    answered = time.monotonic()
    for pause in _pauses(interval):
        waiting = [trail for trail in trails if trail.alive]
        if all(map(obstacles.stop, waiting)) or time.monotonic() >= end:
            break
        time.sleep(max(0, min(pause, end - time.monotonic())))
        try:
            _show(waiting, obstacles.look(waiting))
            answered = time.monotonic()
        except SchedulerError:
            if time.monotonic() - answered > OUTAGE or time.monotonic() >= end:
                raise
    _settle(scheduler, [trail for trail in trails if not trail.alive])
    return _result(scheduler.name, [row(trail, obstacles) for trail in trails])


def _pauses(interval: float | None) -> Iterator[float]:
    pause = 0.2
    while True:
        yield interval or pause
        pause = min(1.3 * pause, 15)


def _show(trails: Sequence[Trail], jobs: Sequence[Job]) -> None:
    by_number = families(jobs)
    for trail in trails:
        trail.observe(by_number.get(trail.selector.number, ()))


def _settle(scheduler: Scheduler, trails: Sequence[Trail]) -> None:
    """Give late evidence a moment to arrive. The accounts are dear to read, so that is done seldom."""
    start = time.monotonic()
    while any(trail.receipt and not trail.is_certain() for trail in trails) and time.monotonic() < start + NOTE_DELAY:
        time.sleep(0.25)
    for pause in (1, 2, 4, 8):  # Grid Engine flushes them every 15 s
        endings.consult_history(scheduler, trails)
        trails = [trail for trail in trails if trail.expects_accounts()]
        if not trails:
            return
        time.sleep(pause + 0.5)
    endings.consult_history(scheduler, trails)


def row(trail: Trail, obstacles: Obstacles) -> dict[str, Any]:
    """What the result says of one job."""
    verdict = None if trail.alive else trail.verdict()
    ending, tasks = verdict or (None, {})
    if trail.alive:
        state = State.ERROR.value if obstacles.stop(trail) else trail.alive[0].state.value
    else:
        state = (ending.outcome if ending else Outcome.UNKNOWN).value
    return {
        "job": trail.selector.id,
        "state": state,
        "exit_status": ending and ending.exit_status,
        "ended": bool(verdict),
        "reason": _reason(trail, obstacles),
        "run_dir": trail.receipt and trail.receipt.run_dir,
        "tasks": [
            {"task": task, "state": each.outcome.value, "exit_status": each.exit_status}
            for task, each in sorted((task, each) for task, each in tasks.items() if isinstance(task, int))
        ],
    }


def _reason(trail: Trail, obstacles: Obstacles) -> str | None:
    for job in trail.alive:
        if failed := obstacles.failed_dependencies(job):
            return f"job {', '.join(failed)} did not succeed"
    return next((job.reason for job in trail.alive if job.reason), None)


def _bad_tasks(tasks: Sequence[Mapping[str, Any]]) -> str:
    """Such as ` (2 of 9 tasks: 3,5 failed with exit status 1)`."""
    by_ending: dict[str, list[int]] = {}
    for task in tasks:
        if task["state"] != Outcome.COMPLETED.value:
            status = "" if task["exit_status"] is None else f" with exit status {task['exit_status']}"
            by_ending.setdefault(task["state"] + status, []).append(task["task"])
    if not by_ending:
        return ""
    groups = "; ".join(f"task {shorten(spans(indices), 200)} {ending}" for ending, indices in by_ending.items())
    return f" ({sum(map(len, by_ending.values()))} of {count(len(tasks), 'task')}: {groups})"


def sentence(job: Mapping[str, Any]) -> str:
    """A row, for a person."""
    if job["ended"] and job["state"] != "unknown":
        status = "" if job["exit_status"] is None else f", exit status {job['exit_status']}"
        return f"job {job['job']}: {job['state']}{status}{_bad_tasks(job['tasks'])}"
    if job["state"] == "unknown":
        return f"job {job['job']} is not in the queue, and nothing says how it ended{_bad_tasks(job['tasks'])}"
    stuck = "cannot start until someone repairs or deletes it" if job["state"] == "error" else ""
    reason = f" ({job['reason']})" if job["reason"] else ""
    return f"job {job['job']} {stuck or 'is still ' + job['state']}{reason}"


def _result(scheduler: str, rows: list[dict[str, Any]]) -> dict[str, Any]:
    bad = [job for job in rows if job["state"] != Outcome.COMPLETED.value]
    said = bad or rows[:1] * (len(rows) == 1)
    return {
        "version": VERSION,
        **(rows[0] if len(rows) == 1 else {}),
        "changed": False,
        "failed": bool(bad),
        "msg": printable(shorten("; ".join(map(sentence, said)), 1000)) or f"{count(len(rows), 'job')} completed",
        "scheduler": scheduler,
        "jobs": rows,
    }
