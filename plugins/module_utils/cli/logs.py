# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden-logs`: a log's entries as JSON lines, each with the author that the file system vouches for."""

from __future__ import annotations

import argparse
import sys

from .. import log_reader
from ..text import printable
from . import front

LOGS = ("audit", "submissions", "signals", "epilog", "leaks")


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "jobwarden-logs",
        description="Print a log as JSON lines, oldest first. Root sees every entry, and other users their own.",
        allow_abbrev=False,
    )
    parser.add_argument("log", nargs="?", choices=LOGS, default="audit", help="(default %(default)s)")
    parser.add_argument("--author", metavar="USER", help="only the entries that this user wrote")
    arguments = parser.parse_args(argv)
    return front.guarded(parser.prog, lambda: _print(arguments.log, arguments.author))


def _print(log: str, author: str | None) -> int:
    lines, complaints = log_reader.read(log, author)
    sys.stdout.writelines(f"{line}\n" for line in lines)
    sys.stderr.writelines(f"jobwarden-logs: {printable(complaint)}\n" for complaint in complaints)
    return int(bool(complaints))
