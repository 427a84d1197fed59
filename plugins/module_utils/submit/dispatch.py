# SPDX-License-Identifier: GPL-3.0-or-later
"""Hand one job to the scheduler, as the user that this process is."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import JobwardenError, SchedulerError
from ..schedulers.description import Description
from ..schedulers.dialect import Accepted, Dialect, Files, UncertainError
from . import inherited, receipts, script
from .keys import Key
from .receipts import Receipt
from .run_directory import RunDirectory, stamped


class Submission(NamedTuple):
    receipt: Receipt
    script: str
    command: list[str]  # the scheduler's
    changed: bool = True
    cluster: str = ""
    remarks: str = ""
    exit_status: int | None = None  # of an interactive job
    notes: Sequence[str] = ()  # about the submitter's variables


def preview(job: Description, files: Files, dialect: Dialect) -> Submission:
    """What would be submitted. It raises whatever the description alone can cause."""
    text = script.render(job, files, dialect)
    tasks = job.array.spans() if job.array else ""
    receipt = Receipt("", job.name, *files, os.geteuid(), time.time(), job.walltime, tasks)
    notes = inherited.review(job, dialect.scheduler.name, os.environ).notes
    return Submission(receipt, text, list(dialect.command(job, files, text).argv), notes=notes)


def rehearse(job: Description, dialect: Dialect) -> Submission:
    """What `submit` would do, with nothing written."""
    planned = preview(job, Files(os.path.join(job.directory, stamped(job))), dialect)
    earlier = Key(dialect.scheduler.name, job).recall() if job.key else None
    return _same(job, earlier, dialect) if earlier and earlier.job else planned


def submit(job: Description, dialect: Dialect) -> Submission:
    if not job.key:
        with RunDirectory(job.directory, stamped(job)) as place:
            return send(job, place, dialect)
    key = Key(dialect.scheduler.name, job)
    with key.locked():
        earlier = key.recall()
        if earlier and earlier.job:
            return _same(job, earlier, dialect)
        if earlier and (found := _lost_job(earlier, dialect)):
            key.remember(earlier := earlier._replace(job=found))
            return _same(job, earlier, dialect)._replace(remarks="an earlier attempt that got no answer had gone in")
        with RunDirectory(job.directory, stamped(job)) as place:
            if earlier:
                _abandon(earlier)
            return _send_once(job, place, dialect, key)


def write_script(job: Description, place: RunDirectory, dialect: Dialect) -> Submission:
    planned = preview(job, place.files, dialect)
    place.write(place.files.name("sh"), os.fsencode(planned.script), 0o777)
    return planned


def send(job: Description, place: RunDirectory, dialect: Dialect) -> Submission:
    """Write the script and submit it; for an interactive job, run it."""
    planned = write_script(job, place, dialect)
    with inherited.without(inherited.review(job, dialect.scheduler.name, os.environ).withheld):
        return _hand_over(job, place, planned, dialect)


def _hand_over(job: Description, place: RunDirectory, planned: Submission, dialect: Dialect) -> Submission:
    if job.interactive:
        return _attend(job, planned, dialect)
    if job.allocate:  # salloc's refusal goes there, and has to go with the rest
        place.write(place.files.name("output"), b"")
    try:
        accepted = dialect.submit(job, place.files, planned.script)
    except SchedulerError as error:
        accepted = _recover(job, planned.receipt, dialect, error)
    receipt = planned.receipt._replace(job=accepted.id)
    return planned._replace(receipt=receipt, cluster=accepted.cluster, remarks=accepted.remarks)


def file_receipt(submission: Submission, dialect: Dialect) -> None:
    scheduler, receipt = dialect.scheduler, submission.receipt
    # The tasks of an array that raw options made share one note, so only the scheduler can say how they ended.
    if not receipt.tasks and any(re.match(dialect.array_option, word) for word in submission.command[1:]):
        return
    # Another cluster's id means some other job here.
    if receipt.job and (not submission.cluster or submission.cluster in scheduler.cluster_names()):
        receipts.keep(scheduler.name, scheduler.parse_id(receipt.job).number, receipt)


def _send_once(job: Description, place: RunDirectory, dialect: Dialect, key: Key) -> Submission:
    key.remember(preview(job, place.files, dialect).receipt)
    try:
        submission = send(job, place, dialect)
    except UncertainError:
        raise
    except (JobwardenError, OSError):
        key.forget()
        raise
    with contextlib.suppress(JobwardenError):  # the first record stays, and leads a later run to this job
        key.remember(submission.receipt)
    return submission


def _same(job: Description, earlier: Receipt, dialect: Dialect) -> Submission:
    return preview(job, earlier.files, dialect)._replace(receipt=earlier, changed=False, notes=())


def _attend(job: Description, planned: Submission, dialect: Dialect) -> Submission:
    status = dialect.attend(job, planned.receipt.files, planned.script)
    note = planned.receipt.note(None) or {}
    if status and not note:
        raise SchedulerError(f"{planned.command[0]} did not start the job (exit status {status})")
    # qsub -I succeeds whatever the job does, so the job's own word comes first.
    own = note.get("exit_status")
    status = status or int(bool(note))  # it started, and was ended before it could say how
    receipt = planned.receipt._replace(job=str(note.get("job", "")))
    return planned._replace(receipt=receipt, exit_status=own if isinstance(own, int) else status)


def _recover(job: Description, receipt: Receipt, dialect: Dialect, error: SchedulerError) -> Accepted:
    uncertain = isinstance(error, UncertainError)
    with contextlib.suppress(JobwardenError, OSError):
        # A lost reply may be worded like a refusal, and a key must not depend on our knowing every wording.
        if (uncertain or job.key) and (found := _lost_job(receipt, dialect)):
            return Accepted(found, remarks=f"{error}; but the job is there")
    if not uncertain:
        raise error
    advice = "Run again with the same key" if job.key else "Look in the queue before you submit again"
    raise UncertainError(f"{error}. The job may exist all the same, so {receipt.run_dir} stays. {advice}.")


def _lost_job(receipt: Receipt, dialect: Dialect) -> str:
    """The id of the job that a submission with no answer made, or nothing. Its run directory identifies it."""
    scheduler = dialect.scheduler
    owner = scheduler.head.users(receipt.uid)[receipt.uid]
    rows = [job for job in scheduler.describe(owner=owner) if job.name == receipt.name]
    if vague := {job.number for job in rows if not job.directory}:
        rows += scheduler.describe([scheduler.parse_id(number) for number in vague])
    here = os.path.realpath(receipt.run_dir)
    # A directory that jobs share holds earlier ones too.
    recent = [job for job in rows if receipt.stem == "job" or (job.submitted or 0) >= int(receipt.submitted)]
    for job in recent:
        if job.directory and os.path.realpath(job.directory) == here:
            return job.number
    # The queue was asked first, so a job that has run and gone since is caught here.
    for task in receipt.indices():
        if note := receipt.note(task):
            return scheduler.parse_id(str(note.get("job"))).number
    if unplaced := {job.number for job in rows} - {job.number for job in rows if job.directory}:
        raise SchedulerError(f"{scheduler.name} does not say whether job {min(unplaced)} is the one in {here}")
    return ""


def _abandon(receipt: Receipt) -> None:
    """That attempt may still be on its way. Without its directory, it stops at its first note, before the command."""
    moved = receipt._replace(run_dir=f"{receipt.run_dir}.abandoned")
    try:
        os.rename(receipt.run_dir, moved.run_dir)
    except FileNotFoundError:
        return
    if any(".status" in name for name in os.listdir(moved.run_dir)):
        os.rename(moved.run_dir, receipt.run_dir)
        raise SchedulerError(f"the earlier attempt has just started in {receipt.run_dir}; run again to get its id")
    with contextlib.suppress(OSError):
        os.unlink(moved.files.path("sh"))
        os.rmdir(moved.run_dir)
