# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden jobs`."""

from __future__ import annotations

import argparse
import gc
import sys

from .. import schedulers
from ..errors import JobwardenError, UsageError
from ..hosts.head import Head
from ..module_front import job_ids
from ..submit import listing, waiting
from ..text import printable, shorten
from .front import seconds, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("jobs", nargs="*", metavar="ID", help="describe these jobs (default: list the queue)")
    add("-u", "--owner", metavar="USER", help="only this user's")
    add("--state", action="append", default=[], help=f"only in this state: {', '.join(listing.STATES)}")
    add("--wait", action="store_true", help="wait for the jobs to end, and fail unless all of them complete")
    add("--wait-timeout", type=seconds, metavar="SECONDS", help="(default: for ever)")
    add("--interval", type=seconds, metavar="SECONDS", help="between queries (default: from 0.2 up to 15)")


def run(arguments: argparse.Namespace) -> int:
    ids = job_ids(arguments.jobs) if arguments.jobs else None
    if arguments.wait and (arguments.owner or arguments.state):
        raise UsageError("--wait takes job ids, not --owner or --state")
    if not arguments.wait and (arguments.wait_timeout, arguments.interval) != (None, None):
        raise UsageError("--wait-timeout and --interval go with --wait")
    scheduler = schedulers.choose(Head(), arguments.scheduler)
    if arguments.wait:
        ended = waiting.wait(scheduler, ids or [], arguments.wait_timeout, arguments.interval)
        show(arguments, ended, lambda: (printable(waiting.sentence(job)) for job in ended["jobs"]))
        return int(ended["failed"])

    gc.disable()  # a long queue is a million objects with no cycles to find
    states = [state for some in arguments.state for state in some.split(",")]
    result = listing.list_jobs(scheduler, ids, arguments.owner, states)
    show(arguments, result, lambda: (listing.descriptions if ids else listing.lines)(result["jobs"]))
    sys.stderr.writelines(f"jobwarden: {printable(note)}\n" for note in result["notes"])
    if result["missing"]:
        raise JobwardenError(f"{scheduler.name} does not know job {shorten(', '.join(result['missing']), 200)}")
    return 0
