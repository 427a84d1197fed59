# SPDX-License-Identifier: GPL-3.0-or-later
"""Read qstat's XML."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple
from xml.etree import ElementTree

from ...decide.runs import Run
from ...errors import SchedulerError
from ...node.commands import Command, Output
from .. import xml_reply
from ..base import Job, State, parse_tasks, trusted

_ALL_UNKNOWN = re.compile(r"(?:error: )?Following jobs do not exist:[\d,\s]*")
_RANGE = ("min", "max", "step")
# The first letter that a state has decides: dr is ending, hr is running, Eqw is an error.
_STATES = (
    ("d", State.ENDING),
    ("E", State.ERROR),
    ("sSTN", State.SUSPENDED),
    ("rt", State.RUNNING),
    ("h", State.HELD),
    ("qw", State.PENDING),
)


class Detail(NamedTuple):
    """The fields of a Job that only `qstat -j` gives for every state."""

    owner: str
    uid: int
    submitted: float
    notified: bool
    array_size: int
    directory: str = ""


def overrides(defaults: Mapping[str, str]) -> list[str]:
    """Options that undo the filters in sge_qstat files, which are given as path and text."""
    options: list[tuple[str, str]] = []
    for path, text in defaults.items():
        words = re.sub(r"#.*", "", text).split()
        for word in ("-l", "-pe", "-U", "-qs", "-j"):
            if word in words:
                raise SchedulerError(f"{word} in {path} hides jobs from qstat and cannot be overridden; remove it")
        options += [pair for pair in (("-s", "a"), ("-q", "*")) if pair[0] in words and pair not in options]
    return [word for pair in options for word in pair]


def elements(xml: str, tag: str, roots: tuple[str, ...] = ("job_info",)) -> Iterator[ElementTree.Element]:
    return xml_reply.elements(xml, tag, roots)


def parse_table(xml: str) -> list[Job]:
    """`qstat -xml -g t`: one row for each slot, which becomes one Job for each task."""
    jobs: dict[str, Job] = {}
    hosts: dict[str, dict[str, bool]] = {}
    # With -f among the defaults, rows are inside their queue and do not name it.
    by_queue = "<Queue-List>" in xml
    for queue, row in _rows_by_queue(xml) if by_queue else (("", row) for row in elements(xml, "job_list")):
        fields = {child.tag: child.text or "" for child in row}
        queue, _, host = fields.get("queue_name", queue).partition("@")
        job = _job(fields, queue, row.findtext("hard_request[@name='h_rt']") if "hard_request" in fields else None)
        if "predecessor_jobs" in fields:
            job = job._replace(after=tuple(each.text or "" for each in row.iter("predecessor_jobs")))
        master = fields.get("master") == "MASTER"
        if master or job.id not in jobs:
            jobs[job.id] = job
        if host:
            placed = hosts.setdefault(job.id, {})
            placed[host] = master or placed.get(host, False)
    for key, placed in hosts.items():
        ordered = tuple(sorted(placed, key=lambda host: not placed[host]))
        jobs[key] = jobs[key]._replace(hosts=ordered)
    return list(jobs.values())


def _rows_by_queue(xml: str) -> Iterator[tuple[str, ElementTree.Element]]:
    for section in elements(xml, "Queue-List"):
        yield from ((section.findtext("name", ""), row) for row in section.iter("job_list"))
    waiting = "<job_info>" + xml.rpartition("</queue_info>")[2]
    yield from (("", row) for row in elements(waiting, "job_list"))


def _job(fields: Mapping[str, str], queue: str, limit: str | None) -> Job:
    try:
        number, letters, tasks = fields["JB_job_number"], fields["state"], fields.get("tasks", "")
        return Job(
            id=f"{number}.{tasks}" if tasks else number,
            number=number,
            run=Run("gridengine", number, tasks),
            name=fields["JB_name"].replace("%lt;", "<"),  # how 8.1 escapes it
            owner=fields["JB_owner"],
            state=next((state for some, state in _STATES if any(c in letters for c in some)), State.UNKNOWN),
            native_state=letters,
            tasks=parse_tasks(tasks) if tasks else (),
            queue=queue,
            submitted=epoch(fields.get("JB_submission_time") or fields.get("JAT_submission_time")),
            started=epoch(fields.get("JAT_start_time")),
            restarts=int("R" in letters),
            slots=int(fields.get("granted_pe") or fields.get("slots") or 0),
            time_limit=float(limit) if limit and limit.isdigit() else None,
        )
    except (KeyError, ValueError) as error:
        raise SchedulerError(f"a row of qstat's listing cannot be read ({error})") from None


def epoch(text: str | None) -> float | None:
    """A time in qstat's XML: a date in UTC, or seconds; later versions count milli- or microseconds."""
    if not text:
        return None
    if not text.isdigit():
        return datetime.fromisoformat(text[:19] + "+00:00").timestamp()
    return float(text[:10])


def jobs_in(section: ElementTree.Element) -> list[ElementTree.Element]:
    """Some versions wrap each job in a tag with no name, or in none. Then a job's fields begin with its number."""
    if section.find("JB_job_number") is None:
        return list(section)
    jobs: list[ElementTree.Element] = []
    for field in section:
        if field.tag == "JB_job_number" or not jobs:
            jobs.append(ElementTree.Element("element"))
        jobs[-1].append(field)
    return jobs


def details_reply(command: Command, output: Output) -> str:
    """The XML of `qstat -xml -j`. Open Cluster Scheduler 9.2 gives none, and fails, if it knows none of the jobs."""
    if output.status == 1 and _ALL_UNKNOWN.fullmatch((output.stdout + output.stderr).strip()):
        return "<unknown_jobs/>"
    return trusted(command, output)


def parse_details(xml: str) -> dict[str, Detail]:
    """`qstat -xml -j`, by job number."""
    details = {}
    for section in elements(xml, "djob_info", roots=("detailed_job_info", "unknown_jobs")):
        for job in jobs_in(section):
            fields = {child.tag: child.text or "" for child in job}
            try:
                submitted = epoch(fields["JB_submission_time"]) or 0
                notified = fields.get("JB_notify") == "true"
                first, last, step = (int(job.findtext(f"JB_ja_structure/*/RN_{end}", "1")) for end in _RANGE)
                size = len(range(first, last + 1, step))
                cwd = fields.get("JB_cwd", "")
                detail = Detail(fields["JB_owner"], int(fields["JB_uid"]), submitted, notified, size, cwd)
                details[fields["JB_job_number"]] = detail
            except (KeyError, ValueError) as error:
                raise SchedulerError(f"qstat's details of a job cannot be read ({error})") from None
    return details
