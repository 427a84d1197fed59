# SPDX-License-Identifier: GPL-3.0-or-later
"""The result of a cleanup: the structure that every front returns, and its form for a person."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...decide.verdicts import SPARED, STRAY, Case
from ...hostlist import fold
from ...text import count, printable, shorten
from ..observe import Inquiry
from ..report import (
    COMMAND_WIDTH,
    MOST_ROWS,
    Problem,
    closing_lines,
    conclude,
    deeds,
    files,
    has_changed,
    paragraphs,
    process_table,
    processes,
)

VERSION = 1


def cleanup(
    inquiry: Inquiry,
    case: Case,
    jobs: Sequence[Mapping[str, Any]],
    found: Sequence[Problem],
    excluded: Iterable[str],
    dry_run: bool,
) -> dict[str, Any]:
    result: dict[str, Any] = {
        "version": VERSION,
        "scheduler": inquiry.scheduler.name,
        "dry_run": dry_run,
        "jobs": jobs,
        "processes": processes(inquiry, case, dry_run),
        "files": files(inquiry, dry_run),
        "hosts": inquiry.fleet.coverage(excluded),
    }
    result["changed"] = has_changed(result) or any(job["deleted"] for job in jobs)
    return conclude(result, _summary(result, bool(found)), found, inquiry.warnings)


def _summary(result: Mapping[str, Any], incomplete: bool) -> str:
    if not result["jobs"]:
        return "The user has no jobs. Nothing changed."
    deleted = sum(job["deleted"] for job in result["jobs"])
    parts = [f"{'would delete' if result['dry_run'] else 'deleted'} {count(deleted, 'job')}"] if deleted else []
    done = ", ".join(parts + deeds(result))
    sentences = [done[0].upper() + done[1:] + "." if done else "Nothing changed."]
    unknown = [job["job"] for job in result["jobs"] if job["state"] == "unlisted"]
    untouched = [job["job"] for job in result["jobs"] if job["listed"] and not (job["deleted"] or job["held_by"])]
    if unknown and not done:
        sentences.append(f"{result['scheduler']} does not know job {shorten(', '.join(unknown), 60)}.")
    if incomplete:
        sentences.append("The cleanup is not complete.")
    elif untouched:
        sentences.append(f"Job {shorten(', '.join(untouched), 60)} is alive and was left alone.")
    elif not result["dry_run"] and result["hosts"]["reached"]:
        spared, strays = (sum(row["verdict"] == verdict for row in result["processes"]) for verdict in (SPARED, STRAY))
        aside = [*([f"{spared} spared"] if spared else []), *([count(strays, "stray")] if strays else [])]
        hosts = shorten(fold(result["hosts"]["reached"]), 60)
        sentences.append(f"Left alive on {hosts}: {' and '.join(aside)}." if aside else f"No leftovers on {hosts}.")
    return " ".join(sentences)


def lines(result: Mapping[str, Any]) -> list[str]:
    jobs = [_job_line(job, result["dry_run"]) for job in result["jobs"]]
    if len(jobs) > MOST_ROWS:
        jobs[MOST_ROWS:] = [f"and {len(jobs) - MOST_ROWS} more jobs"]
    sections = [jobs, process_table(result["processes"]), closing_lines(result)]
    return paragraphs(sections)


def _job_line(job: Mapping[str, Any], dry_run: bool) -> str:
    if job["state"] == "unlisted":
        return f"job {job['job']}: not in the queue"
    where = f" on {fold(job['hosts'])}" if job["hosts"] else ""
    line = f"job {job['job']} ({job['owner']}, {shorten(job['name'], COMMAND_WIDTH)}): {job['state']}{where}"
    if job["deleted"]:
        line += "; would be deleted" if dry_run else "; deleted"
    if job["listed"] and not dry_run:
        line += f"; still listed as {job['listed_as']}"
    elif job["deleted"] and not dry_run:
        line += "; no longer listed"
    return printable(line + (f", held by {fold(job['held_by'])}" if job["held_by"] else ""))
