# SPDX-License-Identifier: GPL-3.0-or-later
"""The flags of commands that visit compute hosts, and the fleet that they describe."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import time
from collections.abc import Callable, Iterator
from typing import Any

from .. import schedulers
from ..errors import ChoiceError, UsageError
from ..hosts import fleet
from ..hosts.head import Head
from ..hosts.transports.openssh import OpenSSH
from ..hosts.transports.sessions import SessionTransport
from ..node import settings
from ..schedulers.base import Scheduler
from . import progress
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
    group.add_argument(
        "--python", metavar="PATH", help="on the nodes (by default, the first one found that is 3.9 or later)"
    )
    group.add_argument("--transport", choices=("openssh", "paramiko"), default="openssh", help="(default %(default)s)")


@contextlib.contextmanager
def hosts(
    deadline: float = fleet.DEADLINE, fanout: int = fleet.FANOUT, python: str | None = None, transport: str = "openssh"
) -> Iterator[fleet.Fleet]:
    """The compute hosts, over ssh."""
    with contextlib.closing(_transport(transport)(python or settings.load()["python"])) as opened, progress.shown():
        # The work must outlast our terminal: deleting a job hangs up the salloc shell in which this was typed.
        before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
        try:
            reached = fleet.Fleet(opened, deadline, fanout, progress=progress.say)
            yield reached
        finally:
            signal.signal(signal.SIGHUP, before)
        if reached.was_refused and os.geteuid() != 0:
            _wait_out_the_penalty()


def _wait_out_the_penalty() -> None:
    """So that a user who runs us again and again does not get this host locked out of the nodes."""
    from ..hosts.guest import PENALTY_SECONDS

    progress.say("a login was refused; waiting until sshd has forgotten it")
    time.sleep(PENALTY_SECONDS)
    progress.say("")


def _transport(name: str) -> Callable[[str], SessionTransport]:
    if name == "openssh":
        return OpenSSH
    try:
        from ...plugin_utils.paramiko_transport import Paramiko
    except ImportError:
        raise UsageError("--transport paramiko needs the jobwarden that pip installs") from None
    return Paramiko


@contextlib.contextmanager
def cluster(scheduler: str | None, *how: Any, tie: str | None = None) -> Iterator[tuple[Scheduler, fleet.Fleet]]:
    """This host's scheduler, and `hosts(*how)`. A drop-in has no flag for a choice of two, so it names a `tie`."""
    with hosts(*how) as reached:
        head = Head(timeout=reached.deadline)
        try:
            chosen = schedulers.choose(head, scheduler)
        except ChoiceError:
            if not tie:
                raise
            chosen = schedulers.choose(head, tie)
        yield chosen, reached


def as_asked(arguments: argparse.Namespace) -> contextlib.AbstractContextManager[tuple[Scheduler, fleet.Fleet]]:
    return cluster(arguments.scheduler, arguments.deadline, arguments.fanout, arguments.python, arguments.transport)
