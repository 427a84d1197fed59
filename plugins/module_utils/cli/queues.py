# SPDX-License-Identifier: GPL-3.0-or-later
"""jobwarden queues"""

from __future__ import annotations

import argparse

from ..hosts.head import Head
from ..mirror import queues
from ..schedulers import choose
from .front import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="only these queues, hosts or queue@host; * is any text"
    )


def run(arguments: argparse.Namespace) -> int:
    result = queues.report(choose(Head(), arguments.scheduler), arguments.names)
    show(arguments, result, lambda: queues.lines(result))
    return 0
