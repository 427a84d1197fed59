# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden epilog`."""

from __future__ import annotations

import argparse
import contextlib
import os
from collections.abc import Mapping
from typing import Any

from ..errors import JobwardenError
from ..leftovers import epilog
from .front import seconds, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-n", "--dry-run", "--check", action="store_true", help="log what would be ended, and end nothing")
    add("--grace", type=seconds, default=epilog.GRACE, metavar="SECONDS", help="TERM to KILL (default %(default)s)")
    notice = "Slurm's KillWait: the longest wait for ranks whose launcher is still connected (default %(default)s)"
    add("--notice", type=seconds, default=epilog.NOTICE, metavar="SECONDS", help=notice)


def run(arguments: argparse.Namespace) -> int:
    ended = epilog.ending(os.environ, os.geteuid(), arguments.scheduler)
    try:
        result = epilog.clean(ended, arguments.dry_run, arguments.grace, arguments.notice)
    except JobwardenError as error:
        from ..node import audit

        job = {"scheduler": ended.run.scheduler, "job": str(ended.run)}
        with contextlib.suppress(JobwardenError):  # the first fault is the one to tell
            audit.append("epilog", [{"event": "fault", **job, "message": str(error)}])
        raise
    show(arguments, result, lambda: _lines(result))
    return int(result["failed"])


def _lines(result: Mapping[str, Any]) -> list[str]:
    if not (result["processes"] or result["problems"]):
        return [result["summary"]]
    from ..leftovers import report

    return report.paragraphs([report.process_table(result["processes"]), report.closing_lines(result)])
