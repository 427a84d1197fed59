# SPDX-License-Identifier: GPL-3.0-or-later
"""What follows a cleanup, a sweep or an epilog that found leftovers: log the leaks, and tell their owners."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..decide.evidence import Kind
from ..decide.outcome import Fate
from ..decide.plan import Plan
from ..decide.verdicts import Verdict
from ..errors import JobwardenError
from ..hosts.head import Head
from ..text import printable
from . import notices
from .launch_kinds import launch_of

Row = Mapping[str, Any]

_INTERPRETER = re.compile(r"python[\d.]*|perl|ruby|julia|node|(ba|da|z|k|t?c)?sh")
_LONGEST_NAME = 100


def follow_up(result: dict[str, Any], plan: Plan, head: Head) -> dict[str, Any]:
    """Return the result, with a note for whatever failed here."""
    leaks = _leaks(result["processes"], plan)
    if not leaks:
        return result
    launches = {job: launch_of(rows, plan) for job, rows in leaks.items()}
    ends = _ends(plan, head)
    notes = []
    try:
        entries = [
            entry
            for job, rows in leaks.items()
            for entry in _entries(result["scheduler"], job[0], rows, launches[job], ends.get(job[0]))
        ]
        try:
            head.call("audit", log="leaks", entries=entries)
        except JobwardenError as error:
            notes.append(f"`jobwarden leaks` may miss these leaks: {error}")
        ended = {job: [row for row in rows if row["result"] == Fate.ENDED] for job, rows in leaks.items()}
        told = [notices.notice(head, result["scheduler"], rows, launches[job]) for job, rows in ended.items() if rows]
        notes += notices.send(head, told)
    except KeyboardInterrupt:
        notes.append("Interrupted after the work was done, so an owner may not have been told.")
    return {**result, "notes": [*result["notes"], *map(printable, notes)]}


def _ends(plan: Plan, head: Head) -> dict[str, float]:
    """When each job ended, where that is known. One that we deleted, or whose epilog we are, has just done so."""
    ends, now = {}, head.now()
    for target in plan.rules.targets.values():
        if target.over_by < math.inf:
            ends[target.label] = target.over_by
        elif target.deleted or head.log_fields.get("via") == "epilog":
            ends[target.label] = now
    return ends


def _leaks(rows: Sequence[Row], plan: Plan) -> dict[tuple[str, int], list[Row]]:
    """The leftovers by job and uid. An MPI launch whose job is not known stands for a job."""
    deleted = {target.label for target in plan.rules.targets.values() if target.deleted}
    leaks: dict[tuple[str, int], list[Row]] = {}
    for row in rows:
        if row["verdict"] != Verdict.MEMBER or not (row["job"] or row["launch"]):
            continue
        # What the scheduler still tracked when we deleted its job was no leak, even if our signal got there first.
        is_tracked = bool(row["evidence"]) and row["evidence"][0]["kind"] in (Kind.CGROUP, Kind.SUPERVISOR)
        if not (is_tracked and row["job"] in deleted):
            leaks.setdefault((row["job"] or row["launch"], row["uid"]), []).append(row)
    return leaks


def _entries(
    scheduler: str, job: str, rows: Sequence[Row], launch: str, job_ended: float | None
) -> Iterator[dict[str, object]]:
    """One for each program on each host. node/log_leaks.py needs `cores` and `age` last, since they keep changing."""
    by_program: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        by_program.setdefault((row["host"], program(row["command"])), []).append(row)
    counted: set[tuple[str, str]] = set()  # a GPU that two programs share is held once
    for (host, name), some in by_program.items():
        gpus = {(host, device) for row in some for device in row["gpus"]} - counted
        counted |= gpus
        yield {
            "event": "leak",
            "scheduler": scheduler,
            "job": job,
            "uid": some[0]["uid"],
            "host": host,
            "program": name,
            "launch": launch,
            "processes": len(some),
            "gpus": len(gpus),
            "job_ended": job_ended,
            "ended": all(row["result"] == Fate.ENDED for row in some),
            "cores": round(sum(row["cpu_seconds"] / max(row["age_seconds"], 1) for row in some), 3),
            "age": round(max(row["age_seconds"] for row in some)),
        }


def program(command: str) -> str:
    """A program's name, which for an interpreter includes its script's."""
    first, *arguments = command.split() or ["?"]
    name = os.path.basename(first) or first
    if _INTERPRETER.fullmatch(name) and "-c" not in arguments[:2]:
        script = next((word for word in arguments if not word.startswith("-")), "")
        name = f"{name} {os.path.basename(script)}".strip()
    return name[:_LONGEST_NAME]
