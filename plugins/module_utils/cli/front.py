# SPDX-License-Identifier: GPL-3.0-or-later
"""What all commands share: flags, output, and turning errors into an exit status."""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import math
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..errors import JobwardenError
from ..query import apply, compile_query
from ..text import on_terminal, printable

_SCHEDULER_HELP = "by default, the one that is set up here. moab, loadleveler and lsf have never been run for real"


class Parser(argparse.ArgumentParser):
    """A subcommand's parser, with the flags that all of them have."""

    def __init__(self, prog: str, summary: str) -> None:
        # No abbreviations: a script that says --f must not change meaning when a flag is added.
        super().__init__(prog, description=summary[0].upper() + summary[1:] + ".", allow_abbrev=False)
        self.add_argument("--scheduler", metavar="NAME", help=_SCHEDULER_HELP)
        self.add_argument("--json", action="store_true", help="print the result as JSON")
        self.add_argument("--query", metavar="JMESPATH", help="print this part of the JSON result")

    def parse(self, argv: Sequence[str]) -> argparse.Namespace:
        arguments = self.parse_args(argv)
        arguments.as_typed = list(argv)
        if arguments.query is not None:  # a wrong query must stop us before we act, not after
            arguments.query = compile_query(arguments.query)
        return arguments


def seconds(text: str) -> float:
    """The type of a flag that takes a time."""
    value = float(text)
    if not 0 <= value < math.inf:
        raise ValueError(text)
    return value


def show(arguments: argparse.Namespace, result: Mapping[str, Any], lines: Callable[[], Iterable[str]]) -> None:
    """Print a result as the flags ask: for a person, as JSON, or through a query."""
    if arguments.query or arguments.json:
        data = apply(arguments.query, result) if arguments.query else result
        print(json.dumps(data, indent=2 if sys.stdout.isatty() else None))
        if arguments.query and result.get("failed"):  # the query may have left the reason out
            print(f"jobwarden: {result.get('msg', 'failed')}", file=sys.stderr)
    else:
        print_lines(lines)


def print_lines(lines: Callable[[], Iterable[str]]) -> None:
    """Print text for a person."""
    with as_stdout_allows():
        sys.stdout.writelines(f"{line}\n" for line in lines())


def as_stdout_allows() -> contextlib.AbstractContextManager[None]:
    """If standard output is a terminal, the tables that are made meanwhile are laid out for it."""
    if not sys.stdout.isatty():
        return contextlib.nullcontext()
    import shutil

    has_colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM", "dumb") != "dumb"
    return on_terminal(shutil.get_terminal_size().columns, has_colour)


def exit_status(result: Mapping[str, Any]) -> int:
    """That of a command which has changed things, and has reported them."""
    return 130 if result.get("interrupted") else int(result["failed"])


@contextlib.contextmanager
def term_as_interrupt() -> Iterator[None]:
    """Let TERM, as from `timeout` or systemd, lead to a report just as Ctrl-C does."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def guarded(program: str, work: Callable[[], int]) -> int:
    """Run a command's work and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = work()
        sys.stdout.flush()
        return status
    except JobwardenError as error:
        print(f"{program}: {printable(str(error))}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        print(f"{program}: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:  # a full disk under a redirection, say
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        print(f"{program}: {printable(str(error))}", file=sys.stderr)
        return 1
