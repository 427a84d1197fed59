# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden node`."""

from __future__ import annotations

import argparse

from ..health import node, report
from . import reach
from .front import seconds, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("host", metavar="HOST")
    add("--resume", action="store_true", help="return the node to service if it is verified clean")
    sample = "how long to measure CPU use (default %(default)s)"
    add("--sample", type=seconds, default=node.SAMPLE, metavar="SECONDS", help=sample)
    reach.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    with reach.as_asked(arguments) as (scheduler, fleet):
        result = node.describe(arguments.host, scheduler, fleet, arguments.sample, arguments.resume)
    show(arguments, result, lambda: report.lines(result))
    return int(result["failed"])
