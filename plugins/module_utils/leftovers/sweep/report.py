# SPDX-License-Identifier: GPL-3.0-or-later
"""The result of a sweep, and its form for a person."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...decide.guards import GUARDS
from ...decide.outcome import REMOVED, Fate
from ...decide.plan import Plan
from ...decide.verdicts import Verdict
from ...hostlist import fold, natural
from ...schedulers.base import State
from ...text import count, printable, shorten, shorten_command, size, span, table
from .. import report
from ..end import Problem, Results
from ..stuck import Stuck
from .options import SweepOptions
from .search import Search

VERSION = 1
TOO_YOUNG = next(guard.reason for guard in GUARDS if guard.name == "too young")
_COUNTED_HOSTS = ("asked", "reached", "unreachable", "failed", "down", "off")


class Account(NamedTuple):
    """All that a sweep saw, decided and did."""

    options: SweepOptions
    search: Search
    plan: Plan
    results: Results
    users: Mapping[int, str]
    stuck: Sequence[Stuck]
    problems: Sequence[Problem]  # the workflow's own
    drained: Sequence[str]
    report_only_reason: str
    began: float


def result(account: Account) -> dict[str, Any]:
    """What every front returns."""
    plan, results, search = account.plan, account.results, account.search
    dry_run = account.options.dry_run or bool(account.report_only_reason)
    processes = report.Rows(plan, account.users).all(results, dry_run)
    found: dict[str, Any] = {
        "version": VERSION,
        "scheduler": search.scheduler.name,
        "time": round(account.began),
        "seconds": round(search.head.now() - account.began, 3),
        "dry_run": dry_run,
        "restraint": account.report_only_reason or None,
        "interrupted": results.interrupted,
        "groups": _groups(processes),
        "processes": processes,
        "files": report.files(results),
        "stuck": _stuck_jobs(search),
        "stuck_processes": [each.row() for each in _stuck_processes(account)],
        "hosts": _hosts(account),
        "orphaned_jobs": sorted({row["job"] for row in processes if row["job"] and row["verdict"] == Verdict.MEMBER}),
    }
    found["counts"] = _counts(found)
    has_changed = report.has_changed(found) or bool(results.unanswered or account.drained)
    found["changed"] = has_changed and not account.report_only_reason
    problems, notes = _coverage(account, found["hosts"])
    problems = [*_problems(account, found), *problems]
    return report.conclude(found, _summary(found), problems, [*notes, *_notes(account)])


def _stuck_jobs(search: Search) -> list[dict[str, Any]]:
    swept = set(search.hosts)
    return [
        {"job": job.id, "owner": job.owner, "state": job.native_state, "held_by": list(search.scheduler.holders(job))}
        for job in search.listing.jobs
        if job.state is State.ENDING and not swept.isdisjoint(job.hosts)
    ]


def _stuck_processes(account: Account) -> list[Stuck]:
    """Those that were stuck when they were surveyed and still are, and those that would not die."""
    found = {(each.host, each.process.identity): each for each in account.stuck}
    for host, (finding, fate, _) in report.outcomes(account.plan, account.results):
        if fate is Fate.SURVIVED:
            found[host, finding.process.identity] = Stuck(host, finding.run, finding.process)
        elif fate is Fate.ENDED:
            found.pop((host, finding.process.identity), None)
    return list(found.values())


def _hosts(account: Account) -> dict[str, list[str]]:
    """A host that was only read for evidence counts if it did not answer, because orphans may have been spared."""
    search = account.search
    counted = {*search.hosts, *search.fleet.failures}
    hosts = {key: [host for host in some if host in counted] for key, some in search.fleet.coverage().items()}
    del hosts["excluded"]
    left_out = _left_out(account).keys() | _mistyped(account)
    for key in ("asked", "failed"):
        hosts[key] = sorted(left_out.union(hosts[key]), key=natural)
    return {**hosts, "foreign": sorted(search.foreign, key=natural), "drained": list(account.drained)}


def _left_out(account: Account) -> dict[str, str]:
    """The hosts that are in scope and may not be swept, each with the reason."""
    reason = "it is configured for another cluster, or runs that cluster's jobs"
    return {**account.options.not_covered, **dict.fromkeys(account.search.of_another_cluster, reason)}


def _mistyped(account: Account) -> list[str]:
    """An inventory may rightly have hosts that the scheduler lacks. A list of hosts to sweep may not."""
    return account.search.unknown if account.options.are_hosts_named else []


def _coverage(account: Account, hosts: Mapping[str, Sequence[str]]) -> tuple[list[Problem], list[str]]:
    """The hosts that were not swept: problems if there are too many of them, and else notes."""
    options, missed = account.options, {*hosts["unreachable"], *hosts["failed"]}
    each = report.host_problems(account.plan, account.search.fleet.failures)
    each += [Problem(f"{reason}; its processes were not checked.", host) for host, reason in _left_out(account).items()]
    if mistyped := [Problem("the scheduler has no such host.", host) for host in _mistyped(account)]:
        return [*mistyped, *each], []
    if hosts["down"] and not hosts["reached"]:
        return [Problem("No host could be swept: all that are powered on are down."), *each], []
    if 100 * len(missed) > options.max_unreachable * len(hosts["asked"]):
        share = f"{len(missed)} of {count(len(hosts['asked']), 'host')} could not be swept"
        limit = f", more than {options.max_unreachable:g}%" if options.max_unreachable else ""
        return [Problem(f"{share}{limit}."), *each], []
    return [], list(report.problem_lines(problem._asdict() for problem in each))


def _problems(account: Account, found: Mapping[str, Any]) -> list[Problem]:
    plan, results = account.plan, account.results
    problems = [*account.problems, *results.problems, *report.process_problems(plan, results)]
    told = {
        (row["host"], row["pid"]) for row in found["processes"] if row["signals"] or row["verdict"] == Verdict.UNREAD
    }
    for each in account.stuck:
        if (each.host, each.process.pid) not in told:
            problems.append(Problem(each.message(), each.host))
    if account.options.fail_on_orphans:
        problems += _unhandled(found)
    return problems


def _unhandled(found: Mapping[str, Any]) -> list[Problem]:
    """For a site that wants to hear of orphans that were only reported, and of stuck jobs."""
    problems = []
    left = [row for row in found["processes"] if row["verdict"] == Verdict.MEMBER and row["result"] != Fate.ENDED]
    if left:
        owners = shorten(", ".join(dict.fromkeys(row["job"] or row["launch"] for row in left)), 200)
        hosts = shorten(fold({row["host"] for row in left}), 200)
        problems.append(Problem(f"{count(len(left), 'orphan')} of {owners} on {hosts} not ended."))
    return problems + [Problem(_stuck_line(job)) for job in found["stuck"]]


def _notes(account: Account) -> list[str]:
    search = account.search
    notes = [account.report_only_reason] if account.report_only_reason else []
    if search.unknown and not account.options.are_hosts_named:
        notes.append(f"{fold(search.unknown)}: not of this {search.scheduler.name} cluster, and left alone.")
    if search.excluded:
        notes.append(f"{fold(search.excluded)}: outside the limit, and left alone.")
    if account.options.owner:
        notes.append(f"Only {account.options.owner}'s processes were looked at.")
    if account.drained:
        notes.append(f"{fold(account.drained)}: drained.")
    notes += [*search.observer.notes, *report.host_notes(account.plan, account.results)]
    return [*notes, *search.fleet.notes(), *search.head.notes]


def _stuck_line(job: Mapping[str, Any]) -> str:
    return printable(f"job {job['job']} ({job['owner']}) is in {job['state']}, held by {fold(job['held_by'])}")


def _groups(processes: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """By job and user, the greatest waste first."""
    groups: dict[tuple[str, ...], list[Mapping[str, Any]]] = {}
    for row in processes:
        is_spared = _group_result(row) == Verdict.SPARED
        key = row["kind"], row["job"], row["launch"], row["user"], _group_result(row), row["why"] if is_spared else ""
        groups.setdefault(key, []).append(row)
    summaries = map(_group, groups.values())
    return sorted(summaries, key=lambda group: (group["result"] == Verdict.SPARED, -group["cpu_seconds"]))


def _group_result(row: Mapping[str, Any]) -> str:
    if row["result"] != Fate.LEFT:
        return str(row["result"])
    return "spared" if row["verdict"] == Verdict.SPARED else "reported"


def _group(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {
        **{key: rows[0][key] for key in ("kind", "job", "launch", "user")},
        "result": _group_result(rows[0]),
        "why": rows[0]["why"],
        "command": max(rows, key=lambda row: (row["cpu_seconds"], row["memory_bytes"]))["command"],
        "processes": len(rows),
        "hosts": list(dict.fromkeys(row["host"] for row in rows)),
        "cpu_seconds": round(sum(row["cpu_seconds"] for row in rows), 2),
        "memory_bytes": sum(row["memory_bytes"] for row in rows),
        "gpus": sorted({f"{row['host']}:{device}" for row in rows for device in row["gpus"]}, key=natural),
    }


def _counts(found: Mapping[str, Any]) -> dict[str, int]:
    rows = found["processes"]
    orphans = [row for row in rows if row["verdict"] == Verdict.MEMBER]
    return {
        "orphaned_jobs": len({(row["job"], row["launch"]) for row in orphans}),
        "orphans": len(orphans),
        "strays": sum(row["verdict"] == Verdict.STRAY for row in rows),
        "spared": sum(row["verdict"] == Verdict.SPARED for row in rows),
        "ended": sum(row["result"] == Fate.ENDED for row in rows),
        "survived": sum(row["result"] == Fate.SURVIVED for row in rows),
        "files_removed": sum(row["result"] == REMOVED for row in found["files"]),
        "stuck_jobs": len(found["stuck"]),
        "stuck_processes": len(found["stuck_processes"]),
        **{f"hosts_{key}": len(found["hosts"][key]) for key in _COUNTED_HOSTS},
    }


def _summary(found: Mapping[str, Any]) -> str:
    counts = found["counts"]
    kinds = [count(counts[key], key[:-1]) for key in ("orphans", "strays") if counts[key]]
    if counts["stuck_processes"]:
        kinds.append(count(counts["stuck_processes"], "stuck process", "stuck processes"))
    parts = [f"Reached {counts['hosts_reached']} of {count(counts['hosts_asked'], 'host')}"]
    if counts["hosts_down"]:
        parts[0] += f" ({counts['hosts_down']} more known to be down)"
    parts += [f"found {' and '.join(kinds)}"] if kinds else []
    summary = ", ".join(parts + (report.deeds(found) or ["ended nothing"])) + "."
    if missed := [*found["hosts"]["unreachable"], *found["hosts"]["failed"]]:
        summary += printable(f" Not swept: {shorten(fold(missed), 60)}.")
    return summary


def title(group: Mapping[str, Any]) -> str:
    """What a group of processes belongs to."""
    return str(group["job"] or group["launch"] or f"({group['kind']})")


def lines(found: Mapping[str, Any], verbose: bool = False) -> list[str]:
    """The result as text. With `verbose`, every step of each process's evidence."""
    cells = [
        (
            *(shorten(title(group), 40), group["user"], shorten(fold(group["hosts"]), 40), group["processes"]),
            *(span(group["cpu_seconds"]), size(group["memory_bytes"]), len(group["gpus"]), group["result"]),
            *(shorten_command(group["command"], 32), group["why"]),
        )
        for group in found["groups"]
    ]
    header = ("JOB", "USER", "HOSTS", "PROCS", "CPU", "MEMORY", "GPUS", "RESULT", "COMMAND", "WHY")
    stuck = [_stuck_line(job) for job in found["stuck"]]
    chains = report.chain_lines(found["processes"]) if verbose else []
    groups = table(header, cells, right=header[3:7]) if cells else []
    return report.paragraphs([groups, chains, stuck, _next_steps(found), report.closing_lines(found)])


def _next_steps(found: Mapping[str, Any]) -> list[str]:
    """What to type about that which a sweep leaves by default."""
    steps = []
    left = [row for row in found["processes"] if row["result"] == Fate.LEFT]
    if any(row["why"] == TOO_YOUNG for row in left):
        steps.append("To judge the young processes now, add --min-age 0 or -e min_age=0.")
    if any(row["verdict"] == Verdict.STRAY for row in left):
        steps.append("To end a user's strays, add --owner USER --strays kill, or -e owner=USER -e strays=kill.")
    if holders := [host for job in found["stuck"] for host in job["held_by"]]:
        command = f"jobwarden node --scheduler {found['scheduler']} {holders[0]}"
        steps.append(printable(f"To see what holds a job up: {command}"))
    return steps
