# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden ranks`."""

from __future__ import annotations

import argparse
import sys

from .. import hostlist
from ..leftovers.report import problem_lines
from ..module_front import job_ids
from ..ranks import report, workflow
from . import reach
from .front import seconds, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("jobs", nargs="*", metavar="ID", help="only the ranks of these jobs")
    add("--namespace", metavar="NAME", help="only those of this launch")
    add("--launcher", metavar="[HOST:]PID", help="only those that this mpirun started")
    add("-w", "--hosts", metavar="LIST", help="where to look when no job says; by default all of the scheduler's hosts")
    add("--nodes", action="store_true", help="add each node's state, slots and slots in use")
    add("--daemons", action="store_true", help="add launchers and MPI daemons")
    add("--stacks", action="store_true", help="group the ranks by call stack; it pauses each for a moment")
    add("--parseable", action="store_true", help="print colon-separated lines")
    sample = "how long to measure CPU use (default %(default)s)"
    add("--sample", type=seconds, default=workflow.SAMPLE, metavar="SECONDS", help=sample)
    reach.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    question = workflow.Question(
        jobs=job_ids(arguments.jobs),
        namespace=arguments.namespace,
        launcher=arguments.launcher,
        hosts=None if arguments.hosts is None else hostlist.expand(arguments.hosts),
        daemons=arguments.daemons,
        nodes=arguments.nodes,
        sample=arguments.sample,
        stacks=arguments.stacks,
    )
    with reach.as_asked(arguments) as (scheduler, fleet):
        result = workflow.list_ranks(question, scheduler, fleet)
    show(arguments, result, lambda: (report.parseable if arguments.parseable else report.lines)(result))
    if arguments.parseable:
        sys.stderr.writelines(f"{line}\n" for line in problem_lines(result["problems"]))
    return int(result["failed"])
