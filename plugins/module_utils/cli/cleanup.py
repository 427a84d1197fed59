# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden cleanup`."""

from __future__ import annotations

import argparse

from ..leftovers.cleanup import report, workflow
from ..leftovers.cleanup.options import GRACE, WAIT_TIMEOUT, CleanupOptions
from ..module_front import job_ids
from . import reach
from .front import seconds, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("jobs", nargs="*", metavar="ID", help="jobs, arrays or tasks, in the scheduler's own syntax")
    add("-u", "--owner", metavar="USER", help="refuse jobs of anyone else; with no ID, clean all of this user's jobs")
    add("-n", "--dry-run", action="store_true", help="show what would be ended and why, and change nothing")
    add("--leftovers-only", action="store_true", help="never delete; end only what is left of runs that are over")
    add("--force", action="store_true", help="force a stuck job out of the queue once its processes are gone")
    add("--wait", action="store_true", help="wait for the jobs to leave the queue")
    add("--wait-timeout", type=seconds, default=WAIT_TIMEOUT, metavar="SECONDS", help="(default %(default)s)")
    add("--grace", type=seconds, default=GRACE, metavar="SECONDS", help="from TERM to KILL (default %(default)s)")
    reach.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    order = CleanupOptions(
        jobs=job_ids(arguments.jobs) if arguments.jobs else None,
        owner=arguments.owner,
        leftovers_only=arguments.leftovers_only,
        dry_run=arguments.dry_run,
        force=arguments.force,
        wait=arguments.wait_timeout if arguments.wait else 0,
        grace=arguments.grace,
    )
    with reach.as_asked(arguments) as (scheduler, fleet):
        result = workflow.clean(order, scheduler, fleet)
    show(arguments, result, lambda: report.lines(result))
    return int(result["failed"])
