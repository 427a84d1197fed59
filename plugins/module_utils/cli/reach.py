# SPDX-License-Identifier: GPL-3.0-or-later
"""The flags of commands that visit compute hosts, and the fleet that they describe."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Iterator

from .. import fleet, schedulers, settings
from ..errors import UsageError
from ..head import Head
from ..schedulers.base import Scheduler
from ..transports.openssh import OpenSSH
from .front import seconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reaching hosts")
    group.add_argument(
        "--deadline",
        type=seconds,
        default=fleet.DEADLINE,
        metavar="SECONDS",
        help="for each host and each scheduler command (default %(default)s)",
    )
    group.add_argument(
        "--fanout", type=int, default=fleet.FANOUT, metavar="N", help="hosts at once (default %(default)s)"
    )
    group.add_argument("--python", metavar="PATH", help="on the nodes (default /usr/bin/python3)")


@contextlib.contextmanager
def cluster(
    scheduler: str | None,
    deadline: float = fleet.DEADLINE,
    fanout: int = fleet.FANOUT,
    python: str | None = None,
    tie: str | None = None,
) -> Iterator[tuple[Scheduler, fleet.Fleet]]:
    """This host's scheduler, and its hosts over ssh. A drop-in has no flag for a choice, so it names a `tie`."""
    with contextlib.closing(OpenSSH(python or settings.load()["python"])) as transport:
        hosts = fleet.Fleet(transport, deadline, fanout)
        head = Head(timeout=deadline)
        try:
            chosen = schedulers.choose(head, scheduler)
        except UsageError:
            if not tie or scheduler or head.facts.settings["scheduler"] != "auto":
                raise
            chosen = schedulers.choose(head, tie)
        yield chosen, hosts


def as_asked(arguments: argparse.Namespace) -> contextlib.AbstractContextManager[tuple[Scheduler, fleet.Fleet]]:
    return cluster(arguments.scheduler, arguments.deadline, arguments.fanout, arguments.python)
