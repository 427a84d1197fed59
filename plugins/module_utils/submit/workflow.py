# SPDX-License-Identifier: GPL-3.0-or-later
"""Submit a list of jobs: check every one, then send them in order."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import JobwardenError, UsageError
from ..hosts.head import Head
from ..node import audit
from ..schedulers.description import Description
from ..schedulers.dialect import Dialect, Files
from ..text import count, printable, table
from . import directives, dispatch, identity, policy, profiles
from .dispatch import Submission
from .launchers import join
from .receipts import Receipt

VERSION = 1
TIMEOUT = 60


class SubmitOptions(NamedTuple):
    requests: Sequence[Mapping[str, object]]  # each is the options of one job
    scheduler: str | None = None
    site: str | None = None
    user: str | None = None
    dry_run: bool = False
    timeout: float = TIMEOUT  # for each scheduler command
    start: str | None = None  # what a job's directory is relative to; by default the user's home


def submit(order: SubmitOptions) -> dict[str, Any]:
    """An error before the first job is raised. A later one is in the result, beside the jobs that went in."""
    if not order.timeout > 0:
        raise UsageError("the timeout must be more than 0 seconds")
    head = Head(timeout=order.timeout)
    scheduler, site = profiles.locate(head, order.site, order.scheduler)
    dialect = scheduler.dialect()
    user = identity.account(order.user)
    home, owner = (user.pw_dir, user.pw_name) if user else (head.facts.home, head.facts.who.split()[0])
    jobs = _checked(order, site, dialect, home)

    if user:
        sent, problem = identity.run_as(user, lambda: _send_for_user(jobs, dialect, order.dry_run))
        submissions = [Submission(Receipt(*receipt), *rest) for receipt, *rest in sent]
    else:
        submissions, problem = _send_all(jobs, dialect, order.dry_run)
    notes = [
        site.warning,
        *site.unused,
        *head.notes,
        *(note for each in submissions for note in (*each.notes, each.remarks)),
    ]
    if not order.dry_run:
        notes += record(submissions, dialect, owner)

    rows = [_row(job, each) for job, each in zip(jobs, submissions)]
    failed = bool(problem) or any(each.exit_status for each in submissions)
    return {
        "version": VERSION,
        **(rows[0] if len(jobs) == 1 else {}),
        "changed": any(each.changed for each in submissions),
        "failed": failed,
        "msg": printable(problem or _summary(rows, scheduler.name, order.dry_run)),
        "scheduler": scheduler.name,
        "site": site.name or None,
        "user": owner,
        "dry_run": order.dry_run,
        "jobs": rows,
        "notes": [printable(note) for note in dict.fromkeys(notes) if note],
    }


def record(submissions: Sequence[Submission], dialect: Dialect, owner: str) -> list[str]:
    """Keep receipts and the log. The jobs are in by now, so a failure is only a note."""
    scheduler = dialect.scheduler
    entries = [
        {"who": scheduler.head.facts.who, "user": owner, "scheduler": scheduler.name}
        | {"job": each.receipt.job, "name": each.receipt.name, "run_dir": each.receipt.run_dir}
        for each in submissions
        if each.changed or each.remarks  # one that was found again has not been logged yet
    ]
    try:
        for each in submissions:
            dispatch.file_receipt(each, dialect)
        audit.append("submissions", entries)
    except JobwardenError as error:
        return [f"the job went in but was not recorded: {error}"]
    return []


def _checked(order: SubmitOptions, site: profiles.Profile, dialect: Dialect, home: str) -> list[Description]:
    jobs = []
    for number, request in enumerate(order.requests, 1):
        try:
            job = policy.fit(request, site, dialect.packs)
            is_own = job.directory.partition("/")[0] == "~"
            directory = home + job.directory[1:] if is_own else os.path.expanduser(job.directory)
            if directory.startswith("~"):
                raise UsageError(
                    f"the directory {directory} names no user's home. For a name with a ~, put ./ before it."
                )
            job = job._replace(directory=os.path.normpath(os.path.join(order.start or home, directory)))
            dispatch.preview(job, Files(job.directory), dialect)
        except UsageError as error:
            raise UsageError(f"job {number} of the list: {error}") if len(order.requests) > 1 else error from None
        jobs.append(job)
    keys = [job.key for job in jobs if job.key]
    if len(set(keys)) < len(keys):
        raise UsageError(f"two jobs of the list have the key {max(keys, key=keys.count)!r}; give each its own")
    return jobs


def _send_for_user(jobs: Sequence[Description], dialect: Dialect, dry_run: bool) -> tuple[list[Submission], str]:
    """The user gets receipts as well as root, so that either can wait for the jobs."""
    submissions, problem = _send_all(jobs, dialect, dry_run)
    with contextlib.suppress(JobwardenError):
        for each in () if dry_run else submissions:
            dispatch.file_receipt(each, dialect)
    return submissions, problem


def _send_all(jobs: Sequence[Description], dialect: Dialect, dry_run: bool) -> tuple[list[Submission], str]:
    script_notes = list(map(directives.check, jobs))  # here, because only the user may be able to read her files
    submissions: list[Submission] = []
    for job, notes in zip(jobs, script_notes):
        try:
            submission = dispatch.rehearse(job, dialect) if dry_run else dispatch.submit(job, dialect)
            submissions.append(submission._replace(notes=[*submission.notes, *notes]))
        except JobwardenError as error:
            if not submissions:
                raise
            done = len(submissions)
            return submissions, f"job {done + 1} of the list: {error} ({count(done, 'job')} went in before it)"
    return submissions, ""


def _row(job: Description, submission: Submission) -> dict[str, Any]:
    receipt = submission.receipt
    return {
        "job": receipt.job or None,
        "name": receipt.name,
        "changed": submission.changed,
        "run_dir": receipt.run_dir,
        "output": receipt.files.path("output"),
        "script": submission.script,
        "submit_command": submission.command,
        "cluster": submission.cluster or None,
        **({"exit_status": submission.exit_status} if job.interactive else {}),
    }


def _summary(rows: Sequence[Mapping[str, Any]], scheduler: str, dry_run: bool) -> str:
    new = sum(row["changed"] for row in rows)
    if len(rows) != 1:
        old = f"; {len(rows) - new} had been submitted before" if new < len(rows) else ""
        return f"{'Would submit' if dry_run else 'Submitted'} {count(new, 'job')} to {scheduler}{old}."
    (row,) = rows
    if not new:
        return f"Job {row['job']} was submitted with this key before. It is in {row['run_dir']}"
    if dry_run:
        return f"Would submit 1 job to {scheduler}."
    if row.get("exit_status") is not None:
        return f"The job ended with exit status {row['exit_status']}. It is in {row['run_dir']}"
    return f"Submitted job {row['job']} to {scheduler}. It is in {row['run_dir']}"


def lines(result: Mapping[str, Any]) -> list[str]:
    """The result for a person."""
    jobs = result["jobs"]
    if result["dry_run"]:
        body = [line for job in jobs[:1] for line in (f"# {join(job['submit_command'])}", *job["script"].splitlines())]
    else:
        body = table(("JOB", "NAME", "DIRECTORY"), ((job["job"], job["name"], job["run_dir"]) for job in jobs))
    return [*(map(printable, body) if result["dry_run"] or len(jobs) > 1 else ()), *result["notes"], result["msg"]]
