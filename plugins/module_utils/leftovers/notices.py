# SPDX-License-Identifier: GPL-3.0-or-later
"""Tell the site's notice command about each job whose leftovers were ended. Its failure stops nothing."""

from __future__ import annotations

import json
import shlex
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import JobwardenError
from ..hostlist import natural
from ..hosts.head import Head
from ..node.audit import timestamp
from ..node.commands import TIMED_OUT, Command, Output
from ..text import count
from .launch_kinds import LAUNCHES

VERSION = 1
TIME_LIMIT = 10  # seconds for each notice
_AT_ONCE = 8
_FIELDS = ("host", "pid", "command", "signals", "why", "cpu_seconds", "memory_bytes", "gpus")

Row = Mapping[str, Any]


def send(head: Head, notices: Sequence[Mapping[str, Any]]) -> list[str]:
    """Run the command, if the site has one, and return a note for each notice that did not go."""
    setting = head.facts.settings.get("notice_command")
    if not (setting and notices):
        return []
    try:
        return _run(head, shlex.split(setting), notices)
    except (JobwardenError, ValueError) as error:
        return [f"notice_command could not be run, so not every owner was told: {error}"]


def notice(head: Head, scheduler: str, rows: Sequence[Row], launch: str) -> dict[str, Any]:
    """What the command reads, for the ended processes of one job."""
    return {
        "version": VERSION,
        "time": timestamp(time.time()),
        "scheduler": scheduler,
        "job": rows[0]["job"] or rows[0]["launch"],
        "user": rows[0]["user"],
        **{
            field: head.log_fields.get(field)
            for field in ("who", "via", "reason", "awx_user", "awx_job", "awx_schedule")
        },
        "hosts": sorted({row["host"] for row in rows}, key=natural),
        "launch": launch,
        **LAUNCHES[launch]._asdict(),
        "processes": [{field: row[field] for field in _FIELDS} for row in rows],
    }


def _run(head: Head, argv: list[str], notices: Sequence[Mapping[str, Any]]) -> list[str]:
    notes = []
    for first in range(0, len(notices), _AT_ONCE):
        some = notices[first : first + _AT_ONCE]
        commands = [Command(argv, stdin=json.dumps(each) + "\n") for each in some]
        timeout = min(TIME_LIMIT, head.timeout)
        replies = head.call("run", commands=commands, timeout=timeout, environment=head.environment)
        outputs = [Output(*reply) for reply in replies]
        for each, output in zip(some, outputs):
            if output.status != 0:
                cause = output.words or f"exit status {output.status}"
                notes.append(f"notice_command failed for job {each['job']} of {each['user']}: {cause}")
        unsent = len(notices) - first - len(some)
        if unsent and any(output.status == TIMED_OUT for output in outputs):  # or each batch would wait as long
            return [*notes, f"notice_command hangs, so it was not run for {count(unsent, 'more job')}."]
    return notes
