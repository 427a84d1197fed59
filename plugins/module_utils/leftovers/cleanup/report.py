# SPDX-License-Identifier: GPL-3.0-or-later
"""The result of a cleanup: the structure that every front returns, and its form for a person."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...decide import link_evidence, links
from ...decide.outcome import Fate
from ...decide.plan import Plan
from ...decide.tracing import arriving_links
from ...decide.verdicts import Verdict
from ...hostlist import fold
from ...schedulers.base import Job, Selector
from ...text import count, printable, shorten
from .. import report, stuck
from ..end import Problem, Results
from .options import CleanupOptions
from .search import Search
from .selection import Selection
from .subjects import Subjects

VERSION = 1


class Account(NamedTuple):
    """All that a cleanup saw, decided and did."""

    options: CleanupOptions
    search: Search
    subjects: Subjects
    plan: Plan
    results: Results
    users: Mapping[int, str]
    problems: Sequence[Problem]  # the workflow's own
    similar_ids: Mapping[Selector, Sequence[str]]
    report_only_reason: str


def result(account: Account) -> dict[str, Any]:
    """What every front returns."""
    plan, results, search, dry_run = account.plan, account.results, account.search, account.options.dry_run
    jobs = _jobs(account)
    found: dict[str, Any] = {
        "version": VERSION,
        "scheduler": search.scheduler.name,
        "dry_run": dry_run,
        "jobs": jobs,
        "processes": report.Rows(plan, account.users).all(results, dry_run),
        "files": report.files(results),
        "stuck_processes": [each.row() for each in _stuck(account)],
        "hosts": search.fleet.coverage(search.excluded),
        "interrupted": results.interrupted,
    }
    has_changed = report.has_changed(found) or bool(results.unanswered) or any(job["deleted"] for job in jobs)
    found["changed"] = has_changed and not account.report_only_reason
    all_problems = [*_undeleted(account), *problems(account), *map(Problem, search.queue.complaints(jobs))]
    return report.conclude(
        found, _summary(found, bool(all_problems), _partial_hosts(plan)), all_problems, _notes(account)
    )


def problems(account: Account) -> list[Problem]:
    """Everything that keeps the jobs' processes from being verified gone."""
    plan, results, search = account.plan, account.results, account.search
    found = [*account.problems, *results.problems, *report.host_problems(plan, search.fleet.failures)]
    found += report.process_problems(plan, results)
    found += [Problem(each.message(), each.host) for each in _stuck(account) if each.is_supervisor or not results.hosts]
    if search.excluded:
        found.append(
            Problem(f"the limit leaves out {fold(search.excluded)}, where processes may remain. Run again without it.")
        )
    return [*found, *map(Problem, _uncleaned_runs(account))]


def _undeleted(account: Account) -> list[Problem]:
    queue = account.search.queue
    if not queue.undeleted:
        return []
    dry_run = account.options.dry_run
    why = queue.why_undeleted(dry_run)
    if dry_run or any(outcome.signals for _, outcome in report.outcomes(account.plan, account.results)):
        return [Problem(why)]
    return [Problem(f"{why} No process was signalled.")]


def _stuck(account: Account) -> list[stuck.Stuck]:
    """The jobs' processes that no signal can end, and their supervisors that have outlived them."""
    found = []
    for host, outcome in report.outcomes(account.plan, account.results):
        finding = outcome.finding
        if outcome.fate is Fate.SURVIVED or (outcome.fate is Fate.LEFT and finding.process.stuck):
            found.append(stuck.Stuck(host, finding.run, finding.process))
    for host, supervisors in account.results.outliving.items():
        found += [stuck.Stuck(host, each.traits.supervises, each) for each in supervisors]
    return found


def _uncleaned_runs(account: Account) -> Iterator[str]:
    subjects = account.subjects
    for run, summary in subjects.summaries.items():
        target = subjects.rules.targets.get(run)
        if target and target.uid is None and summary.uids:
            users = ", ".join(sorted(account.users.get(uid, str(uid)) for uid in summary.uids))
            cause = f"job {target.label} is gone and processes of several users name it ({users})"
            yield f"{cause}, so none was ended. Say whose it was with owner."
        elif run in subjects.starting:
            cause = f"job {run} was requeued, and nothing shows yet when its new run began"
            yield f"{cause}, so what the earlier one left was not ended. Run again."
        elif run in subjects.supervised:
            yield f"job {run} seems to be over, but its shepherd or step daemon is alive, so it was left alone."
        elif run in subjects.doubtful:
            cause = f"job {run} left processes and may have been a task of the array, but Slurm no longer says"
            yield f"{cause}. To end them, clean job {run}."


def _jobs(account: Account) -> list[dict[str, Any]]:
    search, options = account.search, account.options
    jobs = []
    for selection in search.selections:
        job = search.queue.describe(selection.selector, selection.rows, lambda row: _holders(row, account))
        if options.dry_run and not options.leftovers_only and selection.selector not in search.queue.undeleted:
            job["deleted"] = not all(row.is_leaving for row in selection.alive)
        job["found"] = _was_found(selection, account)
        job["similar_ids"] = list(account.similar_ids.get(selection.selector, ()))
        jobs.append(job)
    return jobs


def _was_found(selection: Selection, account: Account) -> bool:
    """Whether the scheduler, history or any host knows the id."""
    selector, subjects = selection.selector, account.subjects
    if selection.rows or subjects.targets[selector] or selector.number in account.search.past:
        return True
    return any(map(selector.names, subjects.supervised))


def _holders(job: Job, account: Account) -> list[str]:
    """The hosts that seem to keep a deleted job in the queue: silent ones, or else those with its supervisor."""
    if silent := [host for host in job.hosts if host in account.search.fleet.failures]:
        return silent
    replies = account.results.hosts
    answered = [host for host in job.hosts if host in replies]
    return [host for host in answered if any(each.traits.supervises == job.run for each in replies[host].supervisors)]


def _notes(account: Account) -> list[str]:
    search = account.search
    notes = [account.report_only_reason] if account.report_only_reason else []
    notes += [*search.observer.notes, *report.host_notes(account.plan, account.results)]
    if not (search.fleet.failures or search.excluded) and (addresses := _far_ends(account.plan)):
        listed = shorten(", ".join(addresses), 200)
        notes.append(f"The job had ssh connections to {listed}. Nothing outside its hosts is ended.")
    if account.plan.rules.job_unidentified and any(
        each.evidence is None for some in account.plan.findings.values() for each in some
    ):
        notes.append("No history says when and where the job ran, so a process that has shed its id is only named.")
    return [*notes, *_earlier_jobs(search), *search.fleet.notes(), *search.head.notes]


def _earlier_jobs(search: Search) -> Iterator[str]:
    """Of several users' jobs with one id, a cleanup takes the latest."""
    for selection in search.selections:
        owners = {held.uid for held in selection.past}
        others = [held for held in search.past.get(selection.selector.number, ()) if held.uid not in owners]
        if owners and others and search.owner is None:
            hosts = shorten(fold({host for held in others for host in held.hosts}), 60)
            cause = f"An earlier job of another user's also had the id {selection.selector.number}, on {hosts}"
            yield f"{cause}. To clean that one, give its owner."


def _far_ends(plan: Plan) -> list[str]:
    """The addresses to which the targets have ssh connections that end on no host that we surveyed."""
    snapshots = plan.observation.snapshots.values()
    unseen = link_evidence.belonging_to(plan.trace.links, plan.rules.targets).difference(
        *map(arriving_links, snapshots)
    )
    opened = {link for snapshot in snapshots for process in snapshot.processes for link in process.traits.opened_links}
    return sorted({links.server(link) for link in unseen & opened if links.is_connection(link)})


def _partial_hosts(plan: Plan) -> list[str]:
    return [host for host in plan.findings if plan.observation.snapshots[host].is_partial]


def _summary(found: Mapping[str, Any], is_incomplete: bool, partial_hosts: Sequence[str]) -> str:
    if not found["jobs"]:
        return "The user has no jobs. Nothing changed."
    sentences = [_what_was_done(found), *_what_was_not_found(found)]
    untouched = [job["job"] for job in found["jobs"] if job["listed"] and not (job["deleted"] or job["held_by"])]
    if is_incomplete:
        sentences.append("The cleanup is not complete.")
    elif untouched:
        sentences.append(f"Job {shorten(', '.join(untouched), 60)} is alive and was left alone.")
    elif partial_hosts:
        sentences.append(
            f"On {shorten(fold(partial_hosts), 60)}, hidepid may hide some of your processes; root sees them all."
        )
    else:
        sentences += _what_is_left(found)
    return " ".join(sentences)


def _what_was_done(found: Mapping[str, Any]) -> str:
    parts = report.deeds(found)
    if deleted := sum(job["deleted"] for job in found["jobs"]):
        parts.insert(0, f"{'would delete' if found['dry_run'] else 'deleted'} {count(deleted, 'job')}")
    done = ", ".join(parts)
    if done:
        return done[0].upper() + done[1:] + "."
    return "Nothing is known to have changed." if found["changed"] else "Nothing changed."


def _what_was_not_found(found: Mapping[str, Any]) -> list[str]:
    unknown = [job for job in found["jobs"] if not job["found"]]
    if not unknown:
        return []
    ids = shorten(", ".join(job["job"] for job in unknown), 60)
    sentences = [f"{found['scheduler']} does not know job {ids}, and nothing of that id was found on any host asked."]
    if similar := [other for job in unknown for other in job["similar_ids"]]:
        sentences.append(f"Did you mean {shorten(' or '.join(similar), 60)}?")
    return sentences


def _what_is_left(found: Mapping[str, Any]) -> list[str]:
    if found["dry_run"] or not found["hosts"]["reached"]:
        return []
    left = [row["verdict"] for row in found["processes"] if row["result"] == Fate.LEFT]
    strays = left.count(Verdict.STRAY)
    parts = [f"{len(left) - strays} spared"] if len(left) > strays else []
    if strays:
        parts.append(count(strays, "stray"))
    hosts = shorten(fold(found["hosts"]["reached"]), 60)
    if parts:
        return [f"Left alive on {hosts}: {' and '.join(parts)}."]
    return [f"No leftovers on {hosts}."] if any(job["found"] for job in found["jobs"]) else []


# For a person


def lines(found: Mapping[str, Any], verbose: bool = False) -> list[str]:
    """The result as text. With `verbose`, every step of each process's evidence."""
    jobs = [f"{found['scheduler']} {_job_line(job, found['dry_run'])}" for job in found["jobs"][: report.MOST_ROWS]]
    if len(found["jobs"]) > len(jobs):
        jobs.append(f"and {len(found['jobs']) - len(jobs)} more jobs")
    chains = report.chain_lines(found["processes"]) if verbose else []
    processes = report.process_table(found["processes"])
    return report.paragraphs([jobs, processes, chains, _next_steps(found), report.closing_lines(found)])


def _next_steps(found: Mapping[str, Any]) -> list[str]:
    """What to type about that which a cleanup leaves without failing."""
    hosts = [row["host"] for row in found["processes"] if row["result"] == Fate.LEFT]
    if found["dry_run"] or found["failed"] or not hosts:
        return []
    command = f"jobwarden node --scheduler {found['scheduler']} {hosts[0]}"
    return [printable(f"Root can see what was left alive: {command}")]


def as_found(job: Mapping[str, Any]) -> str:
    """A job's id, owner, name, state and hosts."""
    where = f" on {fold(job['hosts'])}" if job["hosts"] else ""
    name = shorten(job["name"], report.COMMAND_WIDTH)
    return printable(f"job {job['job']} ({job['owner']}, {name}): {job['state']}{where}")


def _job_line(job: Mapping[str, Any], dry_run: bool) -> str:
    if job["state"] == "unlisted":
        return f"job {job['job']}: not in the queue"
    line = as_found(job)
    if job["deleted"]:
        line += "; would be deleted" if dry_run else "; deleted"
    if job["listed"] and not dry_run:
        line += f"; still listed as {job['listed_as']}"
    elif job["deleted"] and not dry_run:
        line += "; no longer listed"
    if job["held_by"]:
        line += f", held by {fold(job['held_by'])}"
    return printable(line)
