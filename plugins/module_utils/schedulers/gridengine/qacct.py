# SPDX-License-Identifier: GPL-3.0-or-later
"""How Grid Engine's finished jobs ended, and where and when they ran, from its accounting file."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from datetime import datetime

from ...decide.runs import Run
from ...errors import SchedulerError
from ...hosts.head import Head
from ...node.commands import Command
from ..base import Ending, Job, Outcome, Selector, State, parse_tasks, trusted

_KILLED = (37, 100)  # values of `failed`: over a limit, and ended by a signal
_NOT_FOUND = re.compile(r"error: job (?:id|name) \S+ not found")
_NO_FILE_YET = "no jobs running since startup"  # on a new cluster, and after the file has been rotated
_LONGEST_RUN = 90 * 86400  # qacct selects by when a run began, and we ask about the time until it ended
_FEW_JOBS = 8  # each one that is asked for by number costs a reading of the whole file
_DATES = ("%a %b %d %H:%M:%S %Y", "%Y-%m-%d %H:%M:%S", "%m/%d/%Y %H:%M:%S")  # 8.1, Open Cluster Scheduler, Univa


def history(head: Head, selectors: Sequence[Selector]) -> list[Job]:
    """qacct takes one job at a time, and fails for one that is not in the file yet."""
    numbers = list(dict.fromkeys(selector.number for selector in selectors))
    outputs = [head.run(Command(["qacct", "-j", number])) for number in numbers]
    return [job for output in outputs if output.status == 0 for job in parse(output.stdout)]


def parse(text: str) -> list[Job]:
    jobs = {}
    for record in re.split(r"^=+$", text, flags=re.MULTILINE):
        fields = dict(re.findall(r"^(\w+) +(\S+)", record, re.MULTILINE))
        # The tasks that qrsh starts on a parallel job's hosts have records of their own.
        if not fields.keys() >= {"jobnumber", "failed", "exit_status"} or fields.get("pe_taskid", "NONE") != "NONE":
            continue
        failed, status = int(fields["failed"]), int(fields["exit_status"])
        outcome = Outcome.FAILED if failed not in _KILLED else Outcome.TIMEOUT if _ran_out(record) else Outcome.KILLED
        ending = Ending(outcome, status or None) if failed else Ending.of(status)
        task = fields["taskid"] if fields.get("taskid", "").isdigit() else ""
        run = Run("gridengine", fields["jobnumber"], task)
        names = fields.get("jobname", ""), fields.get("owner", "")
        # The last record is the job's own: its ranks end before it does, and so did any earlier run.
        jobs[run] = Job(
            str(run), run.job, run, *names, State.ENDED, "", parse_tasks(task) if task else (), ending=ending
        )
    return list(jobs.values())


def _ran_out(record: str) -> bool:
    limit = re.search(r"^category .*\bh_rt=(\d+)", record, re.MULTILINE)
    used = re.search(r"^ru_wallclock +(\d+)", record, re.MULTILINE)
    return bool(limit and used and int(used[1]) + 1 >= int(limit[1]))


def past_runs(head: Head, since: float, until: float, owner: str | None, numbers: Sequence[str]) -> list[Job]:
    """At least the runs that were going on in that time. The caller leaves out the others."""
    earliest, latest = max(since - _LONGEST_RUN, 86400), min(until + 1, head.now() + 86400)
    options = ["-b", _as_option(earliest), "-e", _as_option(latest), *(["-o", owner] if owner else [])]
    choices = [[number] for number in dict.fromkeys(numbers)] if 0 < len(numbers) <= _FEW_JOBS else [[]]
    commands = [Command(["qacct", *options, "-j", *choice], {"TZ": "UTC"}) for choice in choices]
    runs = []
    for command, output in zip(commands, head.run_all(commands)):
        if not (_NOT_FOUND.fullmatch(output.words) or output.stdout.strip() == _NO_FILE_YET):
            runs += parse_runs(trusted(command, output))
    return [run for run in runs if owner in (None, run.owner)]


def _as_option(moment: float) -> str:
    return time.strftime("%Y%m%d%H%M.%S", time.gmtime(moment))


def parse_runs(text: str) -> list[Job]:
    """Each run of a job. A task that qrsh started has a record of its own, which adds its host to the run around it."""
    records = list(enumerate(_records_that_ran(text)))
    # Of records with the same times, the job's own is written last.
    records.sort(key=lambda each: (each[1].run, each[1].started, -(each[1].ended or 0), -each[0]))
    runs: list[Job] = []
    for _, record in records:
        if runs and _is_part_of(record, runs[-1]):
            runs[-1] = runs[-1]._replace(hosts=tuple(dict.fromkeys((*runs[-1].hosts, *record.hosts))))
        else:
            runs.append(record)
    return runs


def _is_part_of(record: Job, run: Job) -> bool:
    started, ended, run_ended = record.started or 0, record.ended or 0, run.ended or 0
    same_job = (record.run, record.owner) == (run.run, run.owner)
    return same_job and run.has_unnamed_hosts and (started < run_ended or ended <= run_ended)


def _records_that_ran(text: str) -> Iterator[Job]:
    for record in re.split(r"^=+$", text, flags=re.MULTILINE):
        if not record.lstrip().startswith(("qname ", "hostname ")):  # a line of = also heads the table of totals
            continue
        # The first of each name counts: later lines hold the user's own text.
        fields = dict(reversed(re.findall(r"^(\w+) +(.*\S)", record, re.MULTILINE)))
        try:
            started, ended = _epoch(fields["start_time"]), _epoch(fields["end_time"])
            task = fields["taskid"] if fields["taskid"].isdigit() else ""
            run = Run("gridengine", fields["jobnumber"], task)
            job = Job(
                *(str(run), run.job, run, fields["jobname"], fields["owner"], State.ENDED, ""),
                tasks=parse_tasks(task) if task else (),
                hosts=(fields["hostname"],),
                has_unnamed_hosts=fields["granted_pe"] != "NONE" and int(fields["slots"]) > 1,
                submitted=_epoch(fields["qsub_time"]),
                started=started,
                ended=ended,
            )
        except (KeyError, ValueError) as error:
            raise SchedulerError(f"a record from qacct cannot be read ({error})") from None
        if started and ended:
            yield job


def _epoch(text: str) -> float | None:
    """A date in UTC, or None for a run that never began."""
    if text == "-/-":
        return None
    whole = text.partition(".")[0]
    for layout in _DATES:
        try:
            return datetime.strptime(f"{whole} +0000", f"{layout} %z").timestamp()
        except ValueError:
            continue
    raise ValueError(f"{text!r} is not a date")
