# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden check`."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from typing import Any

from ..errors import UsageError
from ..health import check
from .front import seconds, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    age = "a younger process never fails the node (default %(default)s)"
    add("--min-age", type=seconds, default=check.MIN_AGE, metavar="SECONDS", help=age)
    deadline = "for each scheduler command (default %(default)s)"
    add("--deadline", type=seconds, default=check.DEADLINE, metavar="SECONDS", help=deadline)


def run(arguments: argparse.Namespace) -> int:
    if arguments.deadline == 0:
        raise UsageError("the deadline must be above zero")

    def confirm(host: str) -> Mapping[str, Any]:
        from ..health.confirm import confirm
        from . import reach

        deadline = arguments.deadline
        return confirm(host, arguments.scheduler, arguments.min_age, deadline, lambda: reach.hosts(deadline))

    result = check.check(arguments.min_age, confirm)
    show(arguments, result, lambda: [result["summary"]])
    return int(result["failed"])
