# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden epilog`."""

from __future__ import annotations

import argparse
import contextlib
import os
import time
from collections.abc import Mapping
from typing import Any

from ..errors import JobwardenError
from ..leftovers import epilog
from ..node import settings
from .front import seconds, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-n", "--dry-run", "--check", action="store_true", help="log what would be ended, and end nothing")
    add("--grace", type=seconds, default=epilog.GRACE, metavar="SECONDS", help="TERM to KILL (default %(default)s)")
    notice = "Slurm's KillWait: the longest wait for ranks whose launcher is still connected (default %(default)s)"
    add("--notice", type=seconds, default=epilog.NOTICE, metavar="SECONDS", help=notice)


def run(arguments: argparse.Namespace) -> int:
    ended = epilog.ending(os.environ, os.geteuid(), arguments.scheduler)
    began = time.monotonic()
    try:
        result = epilog.clean(ended, arguments.dry_run, arguments.grace, arguments.notice)
    except JobwardenError as error:
        _log_fault(ended, error)
        _count(ended, {"failed": True}, began)
        raise
    _count(ended, result, began)
    show(arguments, result, lambda: _lines(result))
    return int(result["failed"])


def _count(ended: epilog.Ending, result: Mapping[str, Any], began: float) -> None:
    """Grid Engine's epilog runs as the job's owner, who must not be able to write the node's metrics."""
    try:
        if (path := settings.load()["epilog_metrics"]) and os.geteuid() == 0:
            from ..leftovers import epilog_metrics

            epilog_metrics.update(path, result, time.monotonic() - began)
    except JobwardenError as error:
        _log_fault(ended, error)


def _log_fault(ended: epilog.Ending, error: JobwardenError) -> None:
    from ..node import audit

    job = {"scheduler": ended.run.scheduler, "job": str(ended.run)}
    with contextlib.suppress(JobwardenError):  # the first fault is the one to tell
        audit.append("epilog", [{"event": "fault", **job, "message": str(error)}])


def _lines(result: Mapping[str, Any]) -> list[str]:
    if not (result["processes"] or result["problems"]):
        return [result["summary"]]
    from ..leftovers import report

    return report.paragraphs([report.process_table(result["processes"]), report.closing_lines(result)])
