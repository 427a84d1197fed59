# SPDX-License-Identifier: GPL-3.0-or-later
"""The result of a cleanup: the structure that every front returns, and its form for a person."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..decide.verdicts import MEMBER, SPARED, STRAY, UNREAD, Case
from ..errors import UnreachableError
from ..hostlist import fold, natural
from ..hosts.head import Head
from ..node.mpi_files import REMOVED
from ..node.reaper import ENDED, LEFT, SURVIVED, Outcome
from ..text import count, printable, shorten, table
from .observe import Inquiry

WOULD_END = "would end"
WOULD_REMOVE = "would remove"
# Past this many rows, equal ones on different hosts are folded together. The JSON always has them all.
MOST_ROWS = 40
COMMAND_WIDTH = 48

Problem = tuple["str | None", str]


def problems(inquiry: Inquiry) -> list[Problem]:
    """Everything that stands between this run and a verified success."""
    return [*inquiry.problems, *host_problems(inquiry), *process_problems(inquiry)]


def host_problems(inquiry: Inquiry) -> list[Problem]:
    found: list[Problem] = []
    for host, error in sorted(inquiry.fleet.failures.items(), key=lambda item: natural(item[0])):
        advice = " Run again when it is back." if isinstance(error, UnreachableError) else ""
        checked = "not verified gone" if host in inquiry.snapshots else "not checked"
        found.append((host, f"{error.cause.rstrip('.')}; its processes were {checked}.{advice}"))
    return found


def process_problems(inquiry: Inquiry) -> list[Problem]:
    found: list[Problem] = []
    for host, outcomes in inquiry.outcomes.items():
        for outcome in outcomes:
            name = f"pid {outcome.pid} ({shorten(outcome.command, COMMAND_WIDTH)}, state {outcome.state})"
            if outcome.result == SURVIVED:
                cause = "would not die" if outcome.signals else "could not be signalled"
                found.append((host, f"{name} {cause}."))
            elif outcome.verdict == UNREAD:
                found.append((host, f"{name} could not be judged: {outcome.why}."))
    return found


def rows(
    outcomes: Mapping[str, Sequence[Outcome]], head: Head, case: Case
) -> Iterator[tuple[str, Outcome, dict[str, Any]]]:
    """Each outcome with its host and its row in a result's `processes`."""
    users = head.users(*{outcome.uid for some in outcomes.values() for outcome in some})
    for host in sorted(outcomes, key=natural):
        for outcome in sorted(outcomes[host], key=lambda outcome: outcome.pid):
            row = {
                "host": host,
                "pid": outcome.pid,
                "job": case.targets[outcome.run].label if outcome.run else None,
                "user": users[outcome.uid],
                "command": outcome.command,
                "state": outcome.state,
                "cpu_seconds": round(outcome.cpu, 2),
                "memory_bytes": outcome.memory,
                "gpus": list(outcome.gpus),
                "verdict": outcome.verdict,
                "why": outcome.why,
                "result": outcome.result,
                "signals": [name for name, _ in outcome.signals],
            }
            yield host, outcome, row


def processes(inquiry: Inquiry, case: Case, dry_run: bool) -> list[dict[str, Any]]:
    return [
        {**row, "result": WOULD_END}
        if dry_run and outcome.verdict == MEMBER and inquiry.fleet.may_signal(host)
        else row
        for host, outcome, row in rows(inquiry.outcomes, inquiry.head, case)
    ]


def files(inquiry: Inquiry, dry_run: bool) -> list[dict[str, str]]:
    planned = {host: {path: WOULD_REMOVE for _, path in some} for host, some in inquiry.files.items()}
    results = planned if dry_run else inquiry.removals
    return [
        {"host": host, "path": path, "result": result}
        for host in sorted(filter(inquiry.fleet.may_signal, results), key=natural)
        for path, result in sorted(results[host].items())
    ]


def has_changed(result: Mapping[str, Any]) -> bool:
    signalled = any(row["signals"] or row["result"] == WOULD_END for row in result["processes"])
    return signalled or any(row["result"] in (REMOVED, WOULD_REMOVE) for row in result["files"])


def conclude(result: dict[str, Any], summary: str, found: Sequence[Problem], warnings: Iterable[str]) -> dict[str, Any]:
    """Add the keys that say how the run went."""
    result["problems"] = [{"host": host, "message": printable(message)} for host, message in found]
    result["notes"] = [printable(warning) for warning in dict.fromkeys(warnings)]
    result["failed"] = bool(found)
    result["summary"] = summary
    told = list(problem_lines(result["problems"]))
    more = f" ({count(len(told) - 3, 'more problem')})" if len(told) > 3 else ""
    result["msg"] = " ".join(told[:3]) + more if told else summary
    return result


def deeds(result: Mapping[str, Any]) -> list[str]:
    """What was done to processes and files, as parts of a sentence."""
    acted = [row for row in result["processes"] if row["result"] in (ENDED, WOULD_END)]
    removed = sum(row["result"] in (REMOVED, WOULD_REMOVE) for row in result["files"])
    end, remove = ("would end", "would remove") if result["dry_run"] else ("ended", "removed")
    hosts = count(len({row["host"] for row in acted}), "host")
    parts = [f"{end} {count(len(acted), 'process', 'processes')} on {hosts}"] if acted else []
    return parts + ([f"{remove} {count(removed, 'MPI file')}"] if removed else [])


def paragraphs(sections: Iterable[Sequence[str]]) -> list[str]:
    return [line for section in sections if section for line in ("", *section)][1:]


def closing_lines(result: Mapping[str, Any]) -> list[str]:
    kept = [row for row in result["files"] if row["result"] not in (REMOVED, WOULD_REMOVE)]
    notes = [printable(f"{row['host']}: {row['path']} {row['result']}") for row in kept[:MOST_ROWS]]
    return [*notes, *result["notes"], *problem_lines(result["problems"]), printable(result["summary"])]


def problem_lines(problems: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    hosts: dict[str, list[str]] = {}
    for problem in problems:
        hosts.setdefault(problem["message"], []).extend([problem["host"]] if problem["host"] else [])
    return (printable(f"{fold(some)}: {message}") if some else message for message, some in hosts.items())


def process_table(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    if not rows:
        return []
    groups = _group(rows, by_host=True)
    if len(groups) > MOST_ROWS:
        groups = _group(rows, by_host=False)
    cells = [(fold(row["host"] for row in some), _pids(some), *key[1:]) for key, some in groups.items()]
    return table(("HOST", "PID", "JOB", "RESULT", "COMMAND", "WHY"), cells)


def _group(rows: Iterable[Mapping[str, Any]], by_host: bool) -> dict[tuple[str, ...], list[Mapping[str, Any]]]:
    groups: dict[tuple[str, ...], list[Mapping[str, Any]]] = {}
    for row in rows:
        result = row["verdict"] if row["result"] == LEFT and row["verdict"] in (SPARED, STRAY) else row["result"]
        result = "killed" if result == ENDED and "KILL" in row["signals"] else result
        command = shorten(row["command"] if by_host else row["command"].partition(" ")[0], COMMAND_WIDTH)
        groups.setdefault((row["host"] * by_host, row["job"] or "-", result, command, row["why"]), []).append(row)
    return groups


def _pids(rows: Sequence[Mapping[str, Any]]) -> str:
    shown = ",".join(str(row["pid"]) for row in rows[:3])
    return shown + (f" and {len(rows) - 3} more" if len(rows) > 3 else "")
