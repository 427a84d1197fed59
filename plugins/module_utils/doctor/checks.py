# SPDX-License-Identifier: GPL-3.0-or-later
"""Check the scheduler, the head and every host. Nothing is changed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..errors import JobwardenError, UnreachableError
from ..hostlist import fold
from ..hosts.fleet import Fleet
from ..hosts.head import Head
from ..leftovers import brakes
from ..schedulers.base import Scheduler
from ..text import count, printable, shorten
from . import leaks
from .finding import FAIL, OK, WARN, Check

VERSION = 1


def examine(head: Head, choose: Callable[[], Scheduler], fleet: Fleet, hosts: Sequence[str] | None) -> dict[str, Any]:
    checks: list[Check] = []
    scheduler, replies = None, {}
    try:
        scheduler = choose()
        checks.append(_scheduler(scheduler))
        checks.append(_listing(scheduler))
        hosts = scheduler.hosts() if hosts is None else hosts
    except JobwardenError as error:
        fix = "Cleanups and sweeps end nothing until this is mended."
        checks.append(Check("listing" if scheduler else "scheduler", FAIL, str(error), fix))
    checks += _head(head)
    if hosts is not None:
        replies = fleet.ask({host: {"operation": "checkup"} for host in hosts})
        checks += _hosts(replies, fleet, head)
    if scheduler and not any(check.status == FAIL for check in checks[:2]):
        checks += leaks.examine(scheduler, replies)
    return {
        "version": VERSION,
        "scheduler": scheduler and scheduler.name,
        "checks": [check._asdict() for check in checks],
        "failed": any(check.status == FAIL for check in checks),
    }


def _scheduler(scheduler: Scheduler) -> Check:
    found = f"{scheduler.name} on {scheduler.head.facts.hostname}"
    if scheduler.proven:
        return Check("scheduler", OK, found)
    fix = "Compare `jobwarden sweep` with your queue for a while before you add --trust-unproven."
    return Check("scheduler", WARN, f"{found}; jobwarden has not been tested on a real one, so sweeps only report", fix)


def _listing(scheduler: Scheduler) -> Check:
    jobs = [job for job in scheduler.jobs() if job.alive]
    if not scheduler.sees_every_job():
        advice = f"Sweep as {'root' if scheduler.head.facts.uid else 'the administrator of ' + scheduler.name}."
        return Check("listing", WARN, "other users' jobs are hidden from you, so you cannot sweep", advice)
    if jobs and not scheduler.jobs([scheduler.parse_id(jobs[0].number)]) and jobs[0] in scheduler.jobs():
        return Check("listing", FAIL, f"job {jobs[0].id} is listed, but is unknown when asked for by its id")
    return Check("listing", OK, f"complete, with {count(len(jobs), 'job')}")


def _head(head: Head) -> Iterator[Check]:
    if head.facts.uid == 0:
        yield Check("privileges", OK, "root on the head")
    else:
        yield Check(
            "privileges", WARN, f"as {head.facts.who} you can clean only your own jobs", "Use root for others'."
        )
    for name, (path, writable) in head.call("checkup")["places"].items():
        fix = f"Mount it, make room there, or set {name}_dir in the site's settings. No job is deleted without it."
        yield (
            Check(name, OK, path)
            if writable
            else Check(name, FAIL, f"{path} is missing, full or cannot be written", fix)
        )
    try:
        brakes.exemptions(head)
    except JobwardenError as error:
        yield Check("exemptions", FAIL, str(error), "Correct the name in the site's settings.")
    if head.call("paused"):
        yield Check("pause", WARN, "sweeps only report", f"Remove {head.facts.settings['pause_file']} to resume.")


def _hosts(replies: Mapping[str, Mapping[str, Any]], fleet: Fleet, head: Head) -> Iterator[Check]:
    def where(test: Callable[[Mapping[str, Any]], object]) -> str:
        return shorten(fold(host for host, reply in replies.items() if test(reply)), 200)

    status = OK if replies and not fleet.failures else FAIL
    yield Check("hosts", status, f"{len(replies)} of {len(fleet.asked)} answer")
    causes: dict[tuple[str, bool], list[str]] = {}
    for host, error in fleet.failures.items():
        causes.setdefault((error.cause.replace(host, "HOST"), isinstance(error, UnreachableError)), []).append(host)
    for (cause, unreachable), hosts in causes.items():
        fix = (
            "`ssh HOST true` must work with no prompt." if unreachable else "Name a Python 3.9 or later with --python."
        )
        yield Check("hosts" if unreachable else "python", FAIL, f"{fold(hosts)}: {cause}", fix)
    if replies:
        yield Check("python", OK, ", ".join(sorted({reply["python"] for reply in replies.values()})))
    if others := where(lambda reply: reply["uid"] not in (0, head.facts.uid)):
        yield Check("privileges", FAIL, f"{others}: we are neither root nor yourself there", "Set User in ssh_config.")
    if old := where(lambda reply: not reply["pidfd"]):
        yield Check("signals", WARN, f"{old}: no pidfds, so a start time is checked just before each signal instead")
    if full := where(lambda reply: not reply["places"]["log"][1]):
        yield Check("log", WARN, f"{full}: the log cannot be written, so signals are logged on the head only")
    if paused := where(lambda reply: reply["paused"]):
        yield Check("pause", WARN, f"{paused}: a pause file keeps sweeps from ending anything there")


def lines(result: Mapping[str, Any]) -> Iterator[str]:
    for check in result["checks"]:
        yield printable(f"{check['status']:<5} {check['check']:<11} {check['message']}")
        if check["fix"]:
            yield printable(f"{'':17} {check['fix']}")
    yield ""
    yield (
        "jobwarden will not work here until the failures are mended."
        if result["failed"]
        else "jobwarden will work here."
    )
