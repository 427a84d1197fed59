# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden status`."""

from __future__ import annotations

import argparse

from .. import hostlist
from ..deploy import status
from . import reach
from .front import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-w", "--hosts", metavar="LIST", help="such as node[01-16]; by default all of the scheduler's")
    reach.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    hosts = None if arguments.hosts is None else hostlist.expand(arguments.hosts)
    with reach.as_asked(arguments) as (scheduler, fleet):
        result = status.examine(scheduler, fleet, hosts)
    show(arguments, result, lambda: status.lines(result))
    return int(result["failed"])
