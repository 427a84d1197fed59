# SPDX-License-Identifier: GPL-3.0-or-later
"""The result of a sweep, and its form for a person."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ...decide.verdicts import MEMBER, SPARED, STRAY, Case
from ...hostlist import fold, natural
from ...node.mpi_files import REMOVED
from ...node.reaper import ENDED, LEFT, SURVIVED, Outcome
from ...schedulers.base import Job, State
from ...text import count, printable, shorten, size, span, table
from .. import report as cleanup
from ..observe import Inquiry
from . import suspects

VERSION = 1


class Facts(NamedTuple):
    """What the workflow knows beyond its inquiry."""

    hosts: Sequence[str]
    foreign: Sequence[str]
    excluded: Sequence[str]
    owner: str | None
    jobs: Sequence[Job]
    holders: Callable[[Job], Sequence[str]]
    drained: Sequence[str]
    restraint: str
    began: float
    dry_run: bool
    kill_strays: bool
    max_unreachable: float


def relabel(row: dict[str, Any], outcome: Outcome) -> dict[str, Any]:
    """Say which kind of leftover a process is. Launches and strays only stood in for jobs."""
    scheduler = (
        outcome.run.scheduler if outcome.run else suspects.LAUNCH if outcome.verdict == SPARED else suspects.STRAYS
    )
    row["kind"] = scheduler if scheduler in (suspects.LAUNCH, suspects.STRAYS) else "job"
    row["launch"] = row["job"] if row["kind"] == suspects.LAUNCH else None
    if row["kind"] != "job":
        row["job"] = None
        if outcome.verdict == MEMBER:
            row["why"] = suspects.WHY[row["kind"]]
            row["verdict"] = STRAY if row["kind"] == suspects.STRAYS else MEMBER
    return row


def sweep(inquiry: Inquiry, case: Case, facts: Facts) -> dict[str, Any]:
    planning = facts.dry_run or bool(facts.restraint)
    processes = []
    for _, outcome, row in cleanup.rows(inquiry.outcomes, inquiry.head, case):
        relabel(row, outcome)
        if planning and outcome.verdict == MEMBER and (row["verdict"] == MEMBER or facts.kill_strays):
            row["result"] = cleanup.WOULD_END
        processes.append(row)
    swept = set(facts.hosts)
    coverage = {key: [host for host in some if host in swept] for key, some in inquiry.fleet.coverage().items()}
    del coverage["excluded"]
    result: dict[str, Any] = {
        "version": VERSION,
        "scheduler": inquiry.scheduler.name,
        "time": round(facts.began),
        "seconds": round(inquiry.head.now() - facts.began, 3),
        "dry_run": planning,
        "restraint": facts.restraint or None,
        "groups": _groups(processes),
        "processes": processes,
        "files": cleanup.files(inquiry, dry_run=False),
        "stuck": [
            {
                "job": job.id,
                "owner": job.owner,
                "state": job.native_state,
                "held_by": list(facts.holders(job)),
            }
            for job in facts.jobs
            if job.state is State.ENDING and not swept.isdisjoint(job.hosts)
        ],
        "hosts": {**coverage, "foreign": sorted(facts.foreign, key=natural), "drained": list(facts.drained)},
    }
    result["orphaned_jobs"] = sorted({row["job"] for row in processes if row["job"] and row["verdict"] == MEMBER})
    result["counts"] = _counts(result)
    result["changed"] = (cleanup.has_changed(result) and not facts.restraint) or bool(facts.drained)

    silent = coverage["unreachable"] + coverage["failed"]
    host_problems = [problem for problem in cleanup.host_problems(inquiry) if problem[0] in swept]
    problems = [*inquiry.problems, *cleanup.process_problems(inquiry)]
    notes = [facts.restraint] if facts.restraint else []
    if 100 * len(silent) > facts.max_unreachable * len(swept):
        share = (
            f"{len(silent)} of {count(len(swept), 'host')} could not be swept, more than {facts.max_unreachable:g}%."
        )
        problems += [(None, share), *host_problems]
    else:
        notes += cleanup.problem_lines([{"host": host, "message": message} for host, message in host_problems])
    if facts.foreign:
        notes.append(f"{fold(facts.foreign)}: not of this {inquiry.scheduler.name} cluster, and left alone.")
    if facts.excluded:
        notes.append(f"{fold(facts.excluded)}: outside the limit, and left alone.")
    if facts.owner:
        notes.append(f"Only {facts.owner}'s processes were looked at.")
    if facts.drained:
        notes.append(f"{fold(facts.drained)}: drained.")
    return cleanup.conclude(result, _summary(result), problems, [*notes, *inquiry.warnings])


def _groups(processes: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """By job and user, the greatest waste first."""
    groups: dict[tuple[str, ...], list[Mapping[str, Any]]] = {}
    for row in processes:
        outcome = row["result"] if row["result"] != LEFT else "reported" if row["verdict"] != SPARED else SPARED
        why = row["why"] if outcome == SPARED else ""
        groups.setdefault((row["kind"], row["job"], row["launch"], row["user"], outcome, why), []).append(row)
    summaries: list[dict[str, Any]] = [
        {
            **dict(zip(("kind", "job", "launch", "user", "result"), key)),
            "why": rows[0]["why"],
            "command": max(rows, key=lambda row: (row["cpu_seconds"], row["memory_bytes"]))["command"],
            "processes": len(rows),
            "hosts": list(dict.fromkeys(row["host"] for row in rows)),
            "cpu_seconds": round(sum(row["cpu_seconds"] for row in rows), 2),
            "memory_bytes": sum(row["memory_bytes"] for row in rows),
            "gpus": sorted({f"{row['host']}:{device}" for row in rows for device in row["gpus"]}, key=natural),
        }
        for key, rows in groups.items()
    ]
    return sorted(summaries, key=lambda group: (group["result"] == SPARED, -group["cpu_seconds"]))


def _counts(result: Mapping[str, Any]) -> dict[str, int]:
    rows = result["processes"]
    orphans = [row for row in rows if row["verdict"] == MEMBER]
    return {
        "orphaned_jobs": len({(row["job"], row["launch"]) for row in orphans}),
        "orphans": len(orphans),
        "strays": sum(row["verdict"] == STRAY for row in rows),
        "spared": sum(row["verdict"] == SPARED for row in rows),
        "ended": sum(row["result"] == ENDED for row in rows),
        "survived": sum(row["result"] == SURVIVED for row in rows),
        "files_removed": sum(row["result"] == REMOVED for row in result["files"]),
        "stuck_jobs": len(result["stuck"]),
        **{f"hosts_{key}": len(result["hosts"][key]) for key in ("asked", "reached", "unreachable", "failed")},
    }


def _summary(result: Mapping[str, Any]) -> str:
    counts = result["counts"]
    found = [count(counts[key], key[:-1]) for key in ("orphans", "strays") if counts[key]]
    parts = [f"Reached {counts['hosts_reached']} of {count(counts['hosts_asked'], 'host')}"]
    parts += [f"found {' and '.join(found)}"] if found else []
    return ", ".join(parts + (cleanup.deeds(result) or ["ended nothing"])) + "."


def title(group: Mapping[str, Any]) -> str:
    return str(group["job"] or group["launch"] or f"({group['kind']})")


def lines(result: Mapping[str, Any]) -> list[str]:
    cells = [
        (
            *(shorten(title(group), 40), group["user"], shorten(fold(group["hosts"]), 40), group["processes"]),
            *(span(group["cpu_seconds"]), size(group["memory_bytes"]), len(group["gpus"]), group["result"]),
            *(shorten(group["command"], 32), group["why"]),
        )
        for group in result["groups"]
    ]
    header = ("JOB", "USER", "HOSTS", "PROCS", "CPU", "MEMORY", "GPUS", "RESULT", "COMMAND", "WHY")
    stuck = [
        printable(f"job {job['job']} ({job['owner']}) is in {job['state']}, held by {fold(job['held_by'])}")
        for job in result["stuck"]
    ]
    groups = table(header, cells, right=header[3:7]) if cells else []
    return cleanup.paragraphs([groups, stuck, cleanup.closing_lines(result)])
