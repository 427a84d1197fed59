# SPDX-License-Identifier: GPL-3.0-or-later
"""jobwarden categories"""

from __future__ import annotations

import argparse

from ..hosts.head import Head
from ..mirror import categories
from ..schedulers import choose
from .front import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--running", action="store_true", help="include the jobs that have nothing left waiting")


def run(arguments: argparse.Namespace) -> int:
    result = categories.report(choose(Head(), arguments.scheduler), arguments.running)
    show(arguments, result, lambda: categories.lines(result))
    return 0
