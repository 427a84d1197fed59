# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden doctor`."""

from __future__ import annotations

import argparse

from .. import hostlist, schedulers
from ..doctor import checks
from ..hosts.head import Head
from . import reach
from .front import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-w", "--hosts", metavar="LIST", help="such as node[01-16]; by default all of the scheduler's")
    reach.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    hosts = None if arguments.hosts is None else hostlist.expand(arguments.hosts)
    if arguments.scheduler not in (None, "auto"):
        schedulers.back_end(arguments.scheduler)  # a wrong name is a wrong call, and no finding
    with reach.hosts(arguments.deadline, arguments.fanout, arguments.python, arguments.transport) as fleet:
        head = Head(timeout=arguments.deadline)
        result = checks.examine(head, lambda: schedulers.choose(head, arguments.scheduler), fleet, hosts)
    show(arguments, result, lambda: checks.lines(result))
    return int(result["failed"])
