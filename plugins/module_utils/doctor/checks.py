# SPDX-License-Identifier: GPL-3.0-or-later
"""Check the scheduler, the head and every host. Nothing is changed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..errors import HostError, JobwardenError, SetupError, UnreachableError
from ..hosts.fleet import Fleet
from ..hosts.head import Head
from ..hosts.transports.failures import INSTALL_PYTHON, UnknownNameError
from ..leftovers import brakes
from ..schedulers.base import Scheduler
from ..text import count, printable
from . import leaks, logins
from .finding import FAIL, OK, WARN, Check, Replies, name_hosts

VERSION = 1


def examine(head: Head, choose: Callable[[], Scheduler], fleet: Fleet, hosts: Sequence[str] | None) -> dict[str, Any]:
    """Make every check. `hosts` is None for all of the scheduler's."""
    checks: list[Check] = []
    scheduler, replies = None, {}
    try:
        scheduler = choose()
        fleet.use(scheduler)
        checks.append(_scheduler(scheduler))
        checks.append(_listing(scheduler))
        fleet.only_look()
        hosts = fleet.everywhere() if hosts is None else fleet.machines(hosts)
    except JobwardenError as error:
        fix = "Cleanups and sweeps end nothing until this is mended."
        checks.append(Check("listing" if scheduler else "scheduler", FAIL, str(error), fix))
        if head.facts.uid != 0:
            hosts = None  # without her jobs' hosts, a user's login could cost a job its shared memory
    scheduler_works = not any(check.status == FAIL for check in checks)
    checks += _head(head)
    if hosts is not None:
        replies = fleet.ask({host: {"operation": "checkup"} for host in hosts})
        checks += reach(replies, fleet)
        checks += _hosts(replies, head)
    if scheduler and scheduler_works:
        checks += leaks.examine(scheduler, replies)
    checks += [Check("logind", WARN, *advice) for advice in logins.by_host(replies, logins.shared_memory)]
    checks += [Check("scheduler", WARN, note) for note in head.notes]
    failures = [check for check in checks if check.status == FAIL]
    return {
        "version": VERSION,
        "scheduler": scheduler and scheduler.name,
        "checks": [check._asdict() for check in checks],
        "failed": bool(failures),
        "msg": "; ".join(f"{check.check}: {check.message}" for check in failures),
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
        brakes.SiteBrakes(head).check(brakes.Brakes())
    except JobwardenError as error:
        yield Check("exemptions", FAIL, str(error), "Correct the name in the site's settings.")
    if head.call("paused"):
        yield Check("pause", WARN, "sweeps only report", "To resume: jobwarden pause --off")


def reach(replies: Replies, fleet: Fleet) -> Iterator[Check]:
    """Which hosts answered, and why the others did not. A dead host fails the check only if none is alive."""
    excused = fleet.notes()
    if replies:
        status = WARN if fleet.failures else OK
    elif any(isinstance(error, UnreachableError) for error in fleet.failures.values()):
        status = FAIL
    else:
        status = WARN if excused or fleet.failures else FAIL
    yield Check("hosts", status, f"{len(replies)} of {len(fleet.asked)} answer")
    yield from (Check("hosts", WARN, note) for note in excused)
    alike: dict[Check, list[str]] = {}
    for host, error in fleet.failures.items():
        check = _failure(error, others_answer=bool(replies))
        alike.setdefault(check._replace(message=check.message.replace(host, "HOST")), []).append(host)
    for check, hosts in alike.items():
        yield check._replace(message=f"{name_hosts(hosts)}: {check.message}")


def _failure(error: HostError, others_answer: bool) -> Check:
    """The check for one host that gave no reply."""
    ssh_must_work = "`ssh HOST true` must work with no prompt."
    if isinstance(error, UnreachableError):
        if not others_answer:
            return Check("hosts", FAIL, error.cause, ssh_must_work)
        fix = "Until it is back, or the scheduler has it as down, sweeps count it as unreachable."
        return Check("hosts", WARN, error.cause, fix)
    if isinstance(error, UnknownNameError):
        return Check("hosts", FAIL, error.cause, "Give the scheduler its address, or give it a HostName in ssh_config.")
    if error.cause.endswith(INSTALL_PYTHON):
        fix = f"{INSTALL_PYTHON[0].upper()}{INSTALL_PYTHON[1:]}."
        return Check("python", FAIL, error.cause.removesuffix(f"; {INSTALL_PYTHON}"), fix)
    if isinstance(error, SetupError):
        return Check("hosts", FAIL, error.cause, ssh_must_work)
    return Check("hosts", WARN, error.cause, "Run doctor as root to check it.")  # it is closed to this user


def _hosts(replies: Replies, head: Head) -> Iterator[Check]:
    def where(test: Callable[[Mapping[str, Any]], object]) -> str:
        return name_hosts(host for host, reply in replies.items() if test(reply))

    if replies:
        yield Check("python", OK, ", ".join(sorted({reply["python"] for reply in replies.values()})))
    if others := where(lambda reply: reply["uid"] not in (0, head.facts.uid)):
        yield Check("privileges", FAIL, f"{others}: we are neither root nor yourself there", "Set User in ssh_config.")
    if old := where(lambda reply: not reply["pidfd"]):
        yield Check("signals", WARN, f"{old}: no pidfds, so a start time is checked just before each signal instead")
    if full := where(lambda reply: not reply["places"]["log"][1]):
        yield Check("log", WARN, f"{full}: the log cannot be written, so signals are logged on the head only")
    if paused := where(lambda reply: reply["paused"]):
        fix = "`jobwarden status` shows each pause, and `jobwarden pause --off` lifts the fleet's."
        yield Check("pause", WARN, f"{paused}: a pause file keeps sweeps from ending anything there", fix)


def lines(result: Mapping[str, Any]) -> Iterator[str]:
    """The result of `examine`, for a terminal."""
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
