# SPDX-License-Identifier: GPL-3.0-or-later
"""A node for a person."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..leftovers.report import paragraphs, problem_lines
from ..text import coloured, printable, shorten, shorten_command, size, span, table

_HEADER = ("PID", "CPU%", "MEMORY", "GPUS", "AGE", "S", "WAITS IN", "COMMAND")

Row = Mapping[str, Any]


def lines(result: Mapping[str, Any]) -> list[str]:
    """Its state, its processes under their headings, and the verdict last."""
    reason = f" ({result['reason']})" if result["reason"] else ""
    state = printable(f"{result['host']}: {result['state'] or 'state not known'}{reason}")
    closing = [
        *result["notes"],
        *_next_step(result),
        *problem_lines(result["problems"]),
        coloured(printable(result["summary"]), result["verdict"]),
    ]
    return paragraphs([[state], _processes(result), closing])


def _next_step(result: Mapping[str, Any]) -> list[str]:
    if not any(row["orphan"] for row in result["processes"]):
        return []
    command = f"jobwarden sweep --scheduler {result['scheduler']} -w {result['host']} --min-age 0"
    return [printable(f"To end the orphans: {command}")]


def _processes(result: Mapping[str, Any]) -> list[str]:
    jobs = {job["job"]: job for job in result["jobs"]}
    groups: dict[str, list[Row]] = {}
    for row in result["processes"]:
        groups.setdefault(_heading(row, jobs), []).append(row)
    rows = [row for heading, some in groups.items() for row in (heading, *map(_cells, some))]
    shown = table(_HEADER, rows, right=_HEADER[:5]) if rows else []
    with_processes = {row["job"] for row in result["processes"]}
    idle = [job for job in jobs.values() if job["job"] not in with_processes]
    return shown + [printable(f"{_job_heading('job', job)}: no process here") for job in idle]


def _heading(row: Row, jobs: Mapping[str, Row]) -> str:
    if row["under"] in ("job", "ending job") and row["job"] in jobs:
        return _job_heading(row["under"], jobs[row["job"]]) + ":"
    name = " ".join(filter(None, (row["under"], row["job"] or row["launch"])))
    return f"{name} ({row['user']}):" + (f" {row['why']}" if row["why"] else "")


def _job_heading(under: str, job: Row) -> str:
    return f"{under} {job['job']} ({job['owner']}, {shorten(job['name'], 30)}, {job['state']})"


def _cells(row: Row) -> Sequence[object]:
    cpu = "-" if row["cpu_percent"] is None else f"{row['cpu_percent']:.0f}"
    usage = cpu, size(row["memory_bytes"]), len(row["gpus"]), span(row["age_seconds"])
    return row["pid"], *usage, row["state"], row["wait_channel"] or "-", shorten_command(row["command"], 48)
