# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden pause`."""

from __future__ import annotations

import argparse

from .. import hostlist, schedulers
from ..deploy import pause
from ..errors import UsageError
from ..hosts.head import Head
from . import reach
from .front import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--off", action="store_true", help="lift the pause")
    add("--sync", action="store_true", help="make the nodes follow this host's pause file; the timer does this")
    add = parser.add_argument
    add("-w", "--hosts", metavar="LIST", help="only these, such as node[01-16]; their pause outlasts the fleet's")
    add("--reason", default="", metavar="TEXT", help="shown by `jobwarden status`, and logged")
    reach.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    hosts = None if arguments.hosts is None else hostlist.expand(arguments.hosts)
    if hosts == []:
        raise UsageError("--hosts names no host")
    if arguments.sync and hosts:
        raise UsageError("--sync is for the whole fleet, and takes no --hosts")
    with reach.hosts(arguments.deadline, arguments.fanout, arguments.python, arguments.transport) as fleet:
        head = Head(timeout=arguments.deadline)
        switch = pause.Switch(head, lambda: schedulers.choose(head, arguments.scheduler), fleet)
        if arguments.sync:
            result = switch.sync()
        else:
            result = switch.resume(hosts) if arguments.off else switch.pause(hosts, arguments.reason)
    is_news = not arguments.sync or result["changed"] or result["failed"] or result["head_paused"]
    show(arguments, result, lambda: pause.lines(result) if is_news else [])
    return int(result["failed"])
