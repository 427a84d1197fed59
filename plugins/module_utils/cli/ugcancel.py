# SPDX-License-Identifier: GPL-3.0-or-later
"""`ugcancel`: a cleanup for the job's owner, who may not be let into its hosts once it is gone."""

from __future__ import annotations

import os
import sys
import termios
import tty
from collections.abc import Sequence

from ..errors import JobwardenError, SetupError, UsageError
from ..hosts.head import Head
from ..leftovers.cleanup import report, workflow
from ..leftovers.cleanup.options import CleanupOptions
from ..leftovers.report import has_changed, problem_lines
from ..module_front import job_ids
from ..schedulers.base import Scheduler
from ..submit import listing
from ..text import printable
from . import front, reach, ugflags
from .cleanup import confirmation

USAGE = "usage: ugcancel ID...|all [-cluster NAME]"


def main(argv: list[str] | None = None) -> int:
    return front.guarded("ugcancel", lambda: _cancel(sys.argv[1:] if argv is None else argv))


def _cancel(words: Sequence[str]) -> int:
    if ugflags.asks_for_help(words):
        print(USAGE)
        return 0
    call = ugflags.parse(words, ["-cluster"])
    if not call.operands or call.command:
        raise UsageError(USAGE)
    chosen, _ = ugflags.cluster(call, Head())
    ids = _agreed(chosen) if call.operands == ["all"] else job_ids(call.operands)
    if call.operands == ["all"] and not ids:
        return 0
    with reach.cluster(chosen.name) as (scheduler, fleet), front.term_as_interrupt():
        fleet.use(scheduler)
        fleet.site_rules = (SetupError,)  # it stands in for a plain delete, also where users have no ssh at all
        result = workflow.clean(CleanupOptions(ids), scheduler, fleet, confirmation(scheduler.name, yes=False))

    cancelled = not any(row["listed"] and not row["deleted"] and row["state"] != "ending" for row in result["jobs"])
    if cancelled or result["changed"]:
        front.print_lines(lambda: report.lines({**result, "problems": []}))
    if result["interrupted"]:
        print(f"ugcancel: {printable(result['msg'])}", file=sys.stderr)
        return front.exit_status(result)
    if not cancelled:
        raise JobwardenError(result["msg"])
    sys.stderr.writelines(f"ugcancel: warning: {line}\n" for line in problem_lines(result["problems"]))
    if fleet.was_refused:
        print("ugcancel: warning: many sites let you in only while you have a job there", file=sys.stderr)
    unknown = [row["job"] for row in result["jobs"] if row["state"] == "unlisted"]
    if unknown and not has_changed(result):
        raise JobwardenError(f"job {', '.join(unknown)} is not in the queue")
    return 0


def _agreed(scheduler: Scheduler) -> list[str]:
    """The caller's jobs, once shown and confirmed. One that is submitted meanwhile is not among them."""
    jobs = listing.list_jobs(scheduler, owner=str(scheduler.head.facts.uid))["jobs"]
    front.print_lines(lambda: listing.lines(jobs))
    if jobs:
        print("Cancel all of these? [y/N] ", end="", flush=True)
        key = _one_key()
        print()
        if key.lower() not in (b"y", b"j"):
            raise JobwardenError("nothing was cancelled")
    return [row["job"] for row in jobs]


def _one_key() -> bytes:
    if not os.isatty(0):
        return os.read(0, 1)
    before = termios.tcgetattr(0)
    try:
        tty.setcbreak(0, termios.TCSANOW)
        return os.read(0, 1)
    finally:
        termios.tcsetattr(0, termios.TCSAFLUSH, before)
