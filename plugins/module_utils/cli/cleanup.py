# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden cleanup`."""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from .. import hostlist
from ..errors import JobwardenError, UsageError
from ..leftovers.cleanup import report, workflow
from ..leftovers.cleanup.options import GRACE, WAIT_TIMEOUT, CleanupOptions
from ..module_front import job_ids
from ..text import count
from . import reach
from .front import exit_status, seconds, show, term_as_interrupt


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("jobs", nargs="*", metavar="ID", help="jobs, arrays or tasks, in the scheduler's own syntax")
    add("-u", "--owner", metavar="USER", help="refuse jobs of anyone else")
    add("--all", action="store_true", help="in place of IDs: all of the owner's jobs")
    add(
        "--yes",
        action="store_true",
        help="on a terminal, do not ask before deleting all jobs or those of several owners",
    )
    add("-n", "--dry-run", "--check", action="store_true", help="show what would be ended and why, and change nothing")
    add("-v", "--verbose", action="store_true", help="show every step of each process's evidence")
    add("--reason", metavar="TEXT", help="record this in the logs, where the job's owner can read it")
    add("--leftovers-only", action="store_true", help="never delete; end only what is left of runs that are over")
    add(
        "-w",
        "--hosts",
        metavar="LIST",
        help="look on these, such as node[01-16], and not on all for a job that is gone",
    )
    add("--force", action="store_true", help="force a stuck job out of the queue once its processes are gone")
    add("--wait", action="store_true", help="wait for the jobs to leave the queue")
    add("--wait-timeout", type=seconds, default=WAIT_TIMEOUT, metavar="SECONDS", help="(default %(default)s)")
    add("--grace", type=seconds, default=GRACE, metavar="SECONDS", help="from TERM to KILL (default %(default)s)")
    reach.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    ids = job_ids(arguments.jobs) if arguments.jobs else None
    _refuse_seconds_as_an_id(arguments.as_typed, ids or [])
    options = CleanupOptions(
        jobs=ids,
        owner=arguments.owner,
        all_jobs=arguments.all,
        leftovers_only=arguments.leftovers_only,
        dry_run=arguments.dry_run,
        force=arguments.force,
        wait=arguments.wait_timeout if arguments.wait else 0,
        grace=arguments.grace,
        hosts=None if arguments.hosts is None else hostlist.expand(arguments.hosts),
    )
    options.check()
    with reach.as_asked(arguments) as (scheduler, fleet), term_as_interrupt():
        if arguments.reason:
            scheduler.head.log_fields["reason"] = arguments.reason
        result = workflow.clean(options, scheduler, fleet, confirmation(scheduler.name, arguments.yes))
    show(arguments, result, lambda: report.lines(result, arguments.verbose))
    return exit_status(result)


def _refuse_seconds_as_an_id(words: Sequence[str], ids: Sequence[str]) -> None:
    """`--wait 60 61` reads as a wait of 60 s for job 61, and would delete job 60 too."""
    for flag, number in zip(words, words[1:]):
        if flag == "--wait" and len(ids) > 1 and re.fullmatch(r"[0-9]+(\.[0-9]+)?", number):
            raise UsageError(
                f"--wait takes no time, so {number} would be a job to delete. For a time, write --wait --wait-timeout "
                f"{number}. If {number} is a job, put --wait after the ids. Nothing was changed."
            )


def confirmation(scheduler: str, yes: bool) -> workflow.Confirm | None:
    """What asks the person at the terminal. A script is never asked."""
    if yes or not (os.isatty(0) and os.isatty(2)):
        return None

    def confirm(jobs: Sequence[Mapping[str, Any]]) -> None:
        sys.stderr.writelines(f"{scheduler} {report.as_found(job)}\n" for job in jobs)
        owners = ", ".join(dict.fromkeys(job["owner"] for job in jobs))
        print(f"Delete {count(len(jobs), 'job')} of {owners}? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise JobwardenError("not confirmed. Nothing was changed.")

    return confirm
