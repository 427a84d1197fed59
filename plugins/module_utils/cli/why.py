# SPDX-License-Identifier: GPL-3.0-or-later
"""jobwarden why"""

from __future__ import annotations

import argparse

from ..hosts.head import Head
from ..mirror import why
from ..schedulers import choose
from .front import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("job", metavar="ID", help="a job, an array or a task, in the scheduler's own syntax")
    add("--monitor", action="store_true", help="have Grid Engine log its next scheduling run, and show the job's part")


def run(arguments: argparse.Namespace) -> int:
    result = why.report(choose(Head(), arguments.scheduler), arguments.job, arguments.monitor)
    show(arguments, result, lambda: why.lines(result))
    return 0
