# SPDX-License-Identifier: GPL-3.0-or-later
"""jobwarden watch"""

from __future__ import annotations

import argparse
import contextlib
import json
import signal
import sys
import time
from collections.abc import Iterator

from ..errors import UsageError
from ..hosts.head import Head
from ..mirror.saved import SavedPicture
from ..mirror.watcher import INTERVAL, POLICY_INTERVAL, Pace, Watcher
from ..schedulers import choose
from ..schedulers.readers import reader_for
from ..text import printable
from .front import seconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--state", metavar="FILE", help="remember the queue here, and begin with what has changed since")
    add("--existing", action="store_true", help="with nothing remembered, begin by reporting all that is there")
    add("--once", action="store_true", help="look once and stop; fail if the scheduler does not answer")
    add(
        "--interval",
        type=seconds,
        default=INTERVAL,
        metavar="SECONDS",
        help="between looks at jobs and queues (default %(default)s)",
    )
    add(
        "--policy-interval",
        type=seconds,
        default=POLICY_INTERVAL,
        metavar="SECONDS",
        help="between looks at access lists, projects, quotas and settings (default %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    pace = Pace(arguments.interval, arguments.policy_interval).checked()
    if arguments.once and arguments.state is None and not arguments.existing:
        raise UsageError("one look has nothing to be compared with; add --state FILE or --existing")
    scheduler = choose(Head(), arguments.scheduler)
    saved = None if arguments.state is None else SavedPicture(arguments.state, scheduler.name)
    watcher = Watcher(reader_for(scheduler), pace, _warn, saved, arguments.existing)
    while True:
        lines = watcher.look() if arguments.once else watcher.poll()
        if arguments.query:
            lines = [shown for shown in map(arguments.query, lines) if shown is not None and shown is not False]
        with _undisturbed():
            sys.stdout.writelines(f"{json.dumps(line)}\n" for line in lines)
            sys.stdout.flush()
            watcher.commit()
        if arguments.once:
            return 0
        time.sleep(watcher.pause)


def _warn(message: str) -> None:
    print(f"jobwarden: {printable(message)}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    """A stop between printing and saving would have the next watcher print the same lines."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGTERM, signal.SIGINT, signal.SIGHUP))
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
