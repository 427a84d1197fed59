# SPDX-License-Identifier: GPL-3.0-or-later
"""Ask Grid Engine for each job's priority and for all that goes into it. The answer is a priority snapshot."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...errors import SchedulerError
from ...node.commands import Command
from . import GridEngine, qconf, qstat

_NUMBERS = {
    "priority": "JAT_prio",
    "posix_priority": "JB_priority",
    "normalised_tickets": "JAT_ntix",
    "resource_urgency": "JB_rrcontr",
    "waiting_urgency": "JB_wtcontr",
    "deadline_urgency": "JB_dlcontr",
    "override_tickets": "otickets",
    "functional_tickets": "ftickets",
    "share_tickets": "stickets",
    "slots": "slots",
}
_SUBMITTED = ("JB_submission_time", "JAT_submission_time")  # the second is Open Cluster Scheduler's
_TAGS = ("JB_job_number", "JB_name", "JB_owner", "state", "tasks", "JB_deadline", "JB_nppri", *_SUBMITTED)
# These rows have thirty elements each. An XML parser takes longer over them than qstat does, and `<` is escaped.
_FIELD = re.compile(f"<({'|'.join([*_TAGS, *_NUMBERS.values()])})>([^<]*)")
_REQUEST = re.compile(r'<hard_request name="([^"]*)"[^>]*>([^<]*)')
_REASONS = {"E": "in an error state", "h": "held, or waiting for another job"}
_UNRANKED = "not ranked: its start time is ahead, a limit holds it back, or it has only just arrived"


def observe(engine: GridEngine, thorough: bool) -> dict[str, Any]:
    """Unless `thorough`, leave out what only a what-if needs."""
    commands = [
        engine.listing("-pri", "-urg", "-ext", *["-r"] * thorough),
        Command(["qconf", "-ssconf"]),
        *[Command(["qconf", "-sc"])] * thorough,
    ]
    xml, config, *complexes = engine.ask_all(commands)
    settings = parse_settings(config)
    if settings.get("report_pjob_tickets", "TRUE").upper() != "TRUE":
        raise SchedulerError(
            "Grid Engine does not report waiting jobs' priorities. Set report_pjob_tickets to TRUE with qconf -msconf."
        )
    document: dict[str, Any] = {"model": "gridengine", "now": int(engine.head.now()), "settings": settings}
    document.update(jobs=[], running=[], ineligible=[])
    try:
        resources = [line.split() for text in complexes for line in text.splitlines() if line and line[0] != "#"]
        document["urgencies"] = {words[0]: float(words[7]) for words in resources}
        for section, job in _rows(xml, {words[0]: words[2] for words in resources}):
            document[section].append(job)
    except (KeyError, IndexError, ValueError) as error:
        raise SchedulerError(f"Grid Engine's account of its priorities cannot be read ({error})") from None
    if thorough and document["running"]:  # the listing gives their start time only
        numbers = dict.fromkeys(str(job["number"]) for job in document["running"])
        submitted = {job.number: job.submitted for job in engine.jobs(list(map(engine.parse_id, numbers)))}
        for job in document["running"]:
            job["submit_time"] = submitted.get(str(job["number"]))
    return document


def parse_settings(text: str) -> dict[str, str]:
    """`qconf -ssconf`."""
    return dict(re.findall(r"^[ \t]*(\w+)[ \t]+(\S+)", text, re.MULTILINE))


def _rows(xml: str, types: Mapping[str, str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row that counts, and the part of the snapshot that it belongs in."""
    before, *rows = xml.split("<job_list")
    if "<job_info" not in before or xml.count("</job_info>") != 2:
        raise SchedulerError("qstat's reply is cut short or is not a listing")
    for row in rows:
        fields = dict(_FIELD.findall(row))
        number, letters, waiting = fields["JB_job_number"], fields["state"], row.startswith(' state="pending"')
        job: dict[str, Any] = {
            "id": f"{number}.{fields['tasks']}" if "tasks" in fields else number,
            "name": html.unescape(fields["JB_name"]).replace("%lt;", "<"),
            "owner": fields["JB_owner"],
        }
        numbers = {key: float(fields.get(tag) or 0) for key, tag in _NUMBERS.items()}
        # The scheduler leaves every value at zero for a job that it passes over.
        ranked = float(fields.get("JB_nppri") or 0) or numbers["resource_urgency"] or numbers["priority"]
        reason = next((_REASONS[letter] for letter in _REASONS if letter in letters), "" if ranked else _UNRANKED)
        if waiting and reason:
            yield "ineligible", {**job, "queue": "", "reason": reason}
        elif ranked:
            job.update(numbers, number=int(number))
            job["submit_time"] = qstat.epoch(next(filter(None, map(fields.get, _SUBMITTED)), None))
            job["deadline"] = qstat.epoch(fields.get("JB_deadline"))
            if types:
                job["requests"] = {
                    name: _amount(types.get(name, ""), text, numbers["slots"]) for name, text in _REQUEST.findall(row)
                }
            yield "jobs" if waiting else "running", job


def _amount(kind: str, text: str, slots: float) -> float:
    """What a resource's urgency is multiplied by: the whole request if it is a number, and otherwise 1."""
    return min(qconf.amount(kind, text) * slots, 2.0**62) if kind in qconf.NUMERIC else 1
