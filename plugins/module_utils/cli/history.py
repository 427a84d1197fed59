# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden history`."""

from __future__ import annotations

import argparse

from .. import hostlist
from ..logs import history
from . import reach
from .front import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-u", "--user", metavar="USER", help="only what was done to this user's jobs and processes")
    add("-j", "--job", metavar="ID", help="only this job, with its tasks")
    add("-w", "--host", "--hosts", metavar="LIST", help="only what was done on these hosts, such as node[01-16]")
    add("--since", metavar="WHEN", help="such as 12h, 7d, today or '2025-03-01 14:00'")
    last = "the most entries to show, or 0 for all (default %(default)s)"
    add("--last", type=int, default=history.LAST, metavar="N", help=last)
    reach.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    options = history.HistoryOptions(
        user=arguments.user,
        job=arguments.job,
        hosts=None if arguments.host is None else hostlist.expand(arguments.host),
        since=arguments.since,
        last=arguments.last,
    )
    with reach.as_asked(arguments) as (scheduler, fleet):
        result = history.history(options, scheduler, fleet)
    show(arguments, result, lambda: history.lines(result))
    return int(result["failed"])
