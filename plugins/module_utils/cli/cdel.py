# SPDX-License-Identifier: GPL-3.0-or-later
"""`cdel`: the cleanup under the name, arguments and variables that Grid Engine sites know."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ..leftovers.cleanup import report, workflow
from ..leftovers.cleanup.options import CleanupOptions
from ..module_front import job_ids
from ..text import printable
from . import front, reach
from .cleanup import confirmation


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "cdel",
        description="Delete jobs and end every process that they left on any host.",
        epilog="With CDELNOOP set, nothing is changed. With CDELDEBUG set, every signal and file is listed.",
        allow_abbrev=False,
    )
    parser.add_argument("-u", dest="owner", metavar="USER", help="all of this user's jobs")
    parser.add_argument("--yes", action="store_true", help="do not ask first on a terminal")
    parser.add_argument("jobs", nargs="*", metavar="ID")
    arguments = parser.parse_args(argv)
    if not (arguments.jobs or arguments.owner):
        parser.print_usage(sys.stderr)
        return 2
    return front.guarded("cdel", lambda: _delete(arguments))


def _lines_of_the_original(result: Mapping[str, Any], owner: str | None) -> Iterator[str]:
    """The original always exits with 0, so these lines are all that its callers have to go by."""
    scheduler = "GridEngine" if result["scheduler"] == "gridengine" else result["scheduler"]
    for variable, line in (("CDELDEBUG", "debug mode"), ("CDELNOOP", "noop mode")):
        if variable in os.environ:
            yield line
    if owner and not result["jobs"] and not result["failed"]:
        yield f"No jobs for {owner}"
    for job in result["jobs"]:
        if job["state"] == "unlisted":
            yield f"Warning: job {job['job']} is not known by {scheduler}"
        elif job["listed"] and not job["deleted"] and job["state"] != "ending":
            yield f"Warning: unable to delete job {job['job']}"
    if deleted := [job["job"] for job in result["jobs"] if job["deleted"]]:
        yield f"Deleting job(s) {' '.join(deleted)} from {scheduler}"


def _delete(arguments: argparse.Namespace) -> int:
    options = CleanupOptions(
        jobs=job_ids(arguments.jobs) if arguments.jobs else None,
        owner=arguments.owner,
        all_jobs=not arguments.jobs,
        dry_run="CDELNOOP" in os.environ,  # being set is what counts, whatever the value
    )
    with reach.cluster(None, tie="gridengine") as (scheduler, fleet), front.term_as_interrupt():
        result = workflow.clean(options, scheduler, fleet, confirmation(scheduler.name, arguments.yes))
    sys.stdout.writelines(f"{printable(line)}\n" for line in _lines_of_the_original(result, arguments.owner))
    if "CDELDEBUG" in os.environ:
        for row in result["processes"]:
            done = " ".join([row["result"], *row["signals"]])
            print(printable(f"debug: {row['host']} {row['pid']} {done} ({row['why']}): {row['command']}"))
        for row in result["files"]:
            print(printable(f"debug: {row['host']} {row['path']} {row['result']}"))
    front.print_lines(lambda: report.lines(result))
    return front.exit_status(result)
