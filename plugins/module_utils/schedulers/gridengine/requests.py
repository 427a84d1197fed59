# SPDX-License-Identifier: GPL-3.0-or-later
"""Read what each job asks for from `qstat -xml -g t -r -ext -pri -s prsz`."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator, Mapping

from ...errors import SchedulerError
from ..base import State, parse_tasks
from ..queue_state import Entry, Placement, Row, Wait, row_of
from . import qconf, qstat

OPTIONS = ("-g", "t", "-r", "-ext", "-pri", "-s", "prsz")
# Open Cluster Scheduler 9.2 keeps no list of jobs that have just finished, and has no z.
OPTIONS_WITHOUT_FINISHED = (*OPTIONS[:-1], "prs")

# An XML parser takes several times longer over these rows than qstat does. Users' text has its `<` escaped.
_FIELD = re.compile(
    r"<(JB_(?:job_number|priority|name|owner|project|submission_time)"
    r"|JAT_prio|JAT_submission_time|state|tasks|cpu_usage|mem_usage|io_usage)>([^<]*)"
)
_ASKED = re.compile(r'<(\w+)(?: name="([^"]*)")?[^>]*>([^<]*)</')
_START_OF_REQUEST = "</full_job_name>"


def parse(xml: str, types: Mapping[str, str]) -> Iterator[Row]:
    """`types` are those of the complexes."""
    placed, cut, waiting = xml.partition("</queue_info>")
    if not cut or waiting.count("</job_info>") != 2:
        raise SchedulerError("qstat's reply is cut short or is not a listing")
    running = qstat.parse_table(f"{placed}{cut}</job_info>")
    rows = _Rows(types)
    try:
        extras = {}
        for text in placed.split("<job_list")[1:]:
            fields = dict(_FIELD.findall(text))
            key = fields["JB_job_number"], fields.get("tasks", "")
            if key not in extras or "<master>MASTER<" in text:
                extras[key] = rows.entry(fields, text), _usage(fields)
        for job in running:
            yield row_of(job, *extras[job.number, job.run.task])
        yield from map(rows.unplaced, waiting.split("<job_list")[1:])
    except (KeyError, ValueError) as error:
        raise SchedulerError(f"a row of qstat's listing cannot be read ({error})") from None


class _Rows:
    def __init__(self, types: Mapping[str, str]) -> None:
        self.types = types
        self._asked: dict[str, tuple[tuple[str, ...], str]] = {}  # by the XML, which a flood of jobs shares

    def entry(self, fields: Mapping[str, str], text: str, waiting: tuple[Wait, ...] = ()) -> Entry:
        xml = text.partition(_START_OF_REQUEST)[2]
        request, after = self._asked.get(xml) or self._asked.setdefault(xml, _request(xml, self.types))
        return Entry(
            id=fields["JB_job_number"],
            name=html.unescape(fields["JB_name"]).replace("%lt;", "<"),
            owner=fields["JB_owner"],
            request=request,
            project=fields.get("JB_project", ""),
            array="tasks" in fields,
            waiting=waiting,
            submitted=qstat.epoch(fields.get("JB_submission_time") or fields.get("JAT_submission_time")),
            priority=float(fields.get("JAT_prio") or 0),
            nice=int(fields.get("JB_priority") or 0),
            after=after,
        )

    def unplaced(self, text: str) -> Row:
        fields = dict(_FIELD.findall(text))
        number, letters = fields["JB_job_number"], fields["state"]
        if "z" in letters:  # finished or deleted; it does not say which, nor where it ran
            return Row(self.entry(fields, text), Placement(number, number, number, State.ENDED))
        state = State.ERROR if "E" in letters else State.HELD if "h" in letters else State.PENDING
        reason = "waiting for another job" if state is State.HELD and "predecessor_jobs>" in text else ""
        tasks = parse_tasks(fields["tasks"]) if "tasks" in fields else ()
        return Row(self.entry(fields, text, (Wait(state, reason, tasks),)))


def _request(xml: str, types: Mapping[str, str]) -> tuple[tuple[str, ...], str]:
    """The options that Grid Engine's own categories have, and the dependencies."""
    asked: dict[str, list[str]] = {}
    for tag, name, text in _ASKED.findall(xml):
        value = html.unescape(text)
        if tag == "requested_pe":
            value = f"{html.unescape(name)} {value}"
        elif name:
            value = f"{name}={qconf.spelling(types.get(name, ''), value)}"
        asked.setdefault(tag, []).append(value)
    options = {
        "-q": "hard_req_queue",
        "-masterq": "master_hard_req_queue",
        "-l": "hard_request",
        "-scope master -l": "master_hard_request",
        "-scope slave -l": "slave_hard_request",
        "-scope slave -q": "slave_hard_req_queue",
        "-pe": "requested_pe",
        "-ckpt": "JB_checkpoint_name",
        "-soft -l": "soft_request",
    }
    request = tuple(f"{option} {','.join(sorted(set(asked[tag])))}" for option, tag in options.items() if tag in asked)
    return request, ",".join([*asked.get("predecessor_jobs_req", ()), *asked.get("ad_predecessor_jobs_req", ())])


def _usage(fields: Mapping[str, str]) -> dict[str, float]:
    return {name: float(text) for name in ("cpu", "mem", "io") if (text := fields.get(f"{name}_usage"))}
