# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden leaks`."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import UsageError
from ..logs import leaks
from ..node import storage
from . import reach
from .front import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--by", choices=leaks.GROUPINGS, default="user", help="(default %(default)s)")
    add("--since", default=leaks.SINCE, metavar="WHEN", help="such as 7d or 2025-03-01 (default %(default)s)")
    add("-u", "--user", metavar="USER", help="only this user's leaks")
    add("--html", metavar="PATH", help="write a page with the trend")
    reach.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    render = _page(arguments.html) if arguments.html else None
    with reach.as_asked(arguments) as (scheduler, fleet):
        result = leaks.leaks(leaks.LeakOptions(arguments.by, arguments.since, arguments.user), scheduler, fleet)
    show(arguments, result, lambda: leaks.lines(result))
    if render:
        storage.save(arguments.html, render(result))
    return int(result["failed"])


def _page(path: str) -> Callable[[Mapping[str, Any]], str]:
    storage.check_destination(path)
    try:
        from ...plugin_utils.leaks_page import render
    except ImportError:
        raise UsageError("--html needs the jobwarden that pip installs; the one on nodes has no templates") from None
    return render
