# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden sweep`."""

from __future__ import annotations

import argparse
from collections.abc import Callable

from .. import hostlist
from ..errors import UsageError
from ..hosts.fleet import Fleet
from ..leftovers.brakes import Brakes
from ..leftovers.cleanup.options import GRACE
from ..leftovers.sweep import outputs, report, workflow
from ..leftovers.sweep.options import MAX_JOBS, MAX_UNREACHABLE, MIN_AGE, SweepOptions
from ..schedulers.base import Scheduler
from . import reach
from .front import exit_status, seconds, show, term_as_interrupt


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-n", "--dry-run", "--check", action="store_true", help="report, and end nothing")
    add("-v", "--verbose", action="store_true", help="show every step of each process's evidence")
    add("-w", "--hosts", metavar="LIST", help="such as node[01-16]; by default all of the scheduler's")
    add("-u", "--owner", metavar="USER", help="look only at this user's processes")
    add(
        "--strays", choices=("report", "kill"), default="report", help="for processes with no evidence (default report)"
    )
    add("--grace", type=seconds, default=GRACE, metavar="SECONDS", help="from TERM to KILL (default %(default)s)")
    add("--drain", action="store_true", help="drain a node on which a process would not die")

    add = parser.add_argument_group("brakes").add_argument
    age = "spare younger processes (default %(default)s)"
    add("--min-age", type=seconds, default=MIN_AGE, metavar="SECONDS", help=age)
    jobs = "end nothing, and fail, if more jobs have orphans (default %(default)s)"
    add("--max-jobs", type=int, default=MAX_JOBS, metavar="N", help=jobs)
    share = "fail if a greater share of the hosts cannot be swept (default %(default)s)"
    add("--max-unreachable", type=seconds, default=MAX_UNREACHABLE, metavar="PERCENT", help=share)
    add("--timer-plan", metavar="PATH", help="for the timer: the hosts that enforce, and each host's protections")
    add("--trust-unproven", action="store_true", help="act under a scheduler that jobwarden is not tested on")
    for kind, metavar in (("user", "USER"), ("group", "GROUP"), ("command", "PATTERN"), ("rule", "JMESPATH")):
        add(f"--exempt-{kind}", action="append", default=[], metavar=metavar, help="may be repeated")

    add = parser.add_argument_group("files").add_argument
    add("--prometheus", metavar="PATH", help="write metrics for the textfile collector")
    add("--html", metavar="PATH", help="write a page with a map of the fleet")
    reach.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    brakes = Brakes(
        kill_strays=arguments.strays == "kill",
        min_age=arguments.min_age,
        exempt_users=arguments.exempt_user,
        exempt_groups=arguments.exempt_group,
        exempt_commands=arguments.exempt_command,
        exempt_rules=arguments.exempt_rule,
    )
    options = SweepOptions(
        brakes=lambda host: brakes,
        hosts=None if arguments.hosts is None else hostlist.expand(arguments.hosts),
        are_hosts_named=arguments.hosts is not None,
        owner=arguments.owner,
        dry_run=arguments.dry_run,
        max_jobs=arguments.max_jobs,
        max_unreachable=arguments.max_unreachable,
        grace=arguments.grace,
        drain=arguments.drain,
        trust_unproven=arguments.trust_unproven,
    )

    def work() -> outputs.Result:
        with reach.as_asked(arguments) as (scheduler, fleet), term_as_interrupt():
            planned = _as_planned(options, arguments.timer_plan, scheduler, fleet) if arguments.timer_plan else options
            return workflow.sweep(planned, scheduler, fleet)

    result = outputs.with_files(work, arguments.prometheus, (arguments.html, _page()) if arguments.html else None)
    show(arguments, result, lambda: report.lines(result, arguments.verbose))
    return exit_status(result)


def _as_planned(options: SweepOptions, path: str, scheduler: Scheduler, fleet: Fleet) -> SweepOptions:
    """With each host's protections and, unless it is a dry run, only on the hosts that enforce."""
    from ..deploy import timer

    if options.hosts is not None:
        raise UsageError("--timer-plan names the hosts, so it takes no --hosts")
    fleet.use(scheduler)
    planned = timer.Hosts(timer.read(path), fleet, scheduler.head)
    hosts = None if options.dry_run else planned.enforced()
    return options._replace(hosts=hosts, brakes=lambda host: planned.brakes(host, options.brakes(host)))


def _page() -> Callable[[outputs.Result], str]:
    try:
        from ...plugin_utils.sweep_page import render
    except ImportError:
        raise UsageError("--html needs the jobwarden that pip installs; the one on nodes has no templates") from None
    return render
