# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden priority`."""

from __future__ import annotations

import argparse
import gc
import sys

from ..errors import JobwardenError
from ..priority import tables, workflow
from . import front


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name.strip(), value.strip()


def add_arguments(parser: front.Parser) -> None:
    add = parser.add_argument
    add("--model", choices=list(workflow.MODELS), help="by default the scheduler's own; maui works on any queue")
    add("--format", choices=[*workflow.TEXTS, "json", "html"], help="diagnose is Maui's `diagnose -p`")
    add("-u", "--owner", metavar="USER", help="list only this user's jobs, at their places in the whole queue")
    add("--top", type=int, metavar="N", help="list only the first N jobs")
    add("--explain", nargs=2, default=(), metavar=("A", "B"), help="say why one is ahead, and when that would reverse")
    add("--snapshot", metavar="FILE", help="read the queue from this file and ask no scheduler")
    add("--save", metavar="FILE", help="write a snapshot of the queue and its settings")
    add = parser.add_argument_group("what if (nothing on the cluster changes)").add_argument
    add("--set", action="append", default=[], type=_assignment, metavar="NAME=VALUE", help="try a setting; repeatable")
    add("--try-config", metavar="FILE", help="try another maui.cfg, slurm.conf or `qconf -ssconf`")
    add("--at", metavar="WHEN", help="look ahead, to +6h or to 2030-01-31T09:00")
    add = parser.add_argument_group("Maui").add_argument
    add("--config", metavar="FILE", help="maui.cfg; by default the one in $MAUIHOMEDIR or a usual place")
    add("--stats-dir", metavar="DIR", help="where the FS.* files are; by default STATDIR, or stats beside maui.cfg")


def run(arguments: argparse.Namespace) -> int:
    gc.disable()  # a long queue is millions of objects and no cycles; looking for some would double the time
    options = {**vars(arguments), "set": dict(arguments.set)}
    report = workflow.analyse(workflow.Request(**{name: options[name] for name in workflow.Request._fields}))
    name = arguments.format
    arguments.json |= name == "json"
    if arguments.query or (arguments.json and sys.stdout.isatty()):
        front.show(arguments, workflow.result(report, name), list)
    elif arguments.json:
        sys.stdout.writelines(workflow.result_as_json(report, name))
    elif name == "html":
        try:
            from ...plugin_utils.priority_page import page
        except ImportError:
            raise JobwardenError(
                "HTML needs the full jobwarden package; use --save here, and --snapshot there"
            ) from None
        sys.stdout.buffer.write(page(workflow.result(report, None)).encode(errors="backslashreplace"))
    else:
        with front.as_stdout_allows():
            sys.stdout.write(workflow.text(report, name or "table"))
        if name not in (None, "table"):
            sys.stderr.writelines(f"{tables.warning(finding)}\n" for finding in report.findings)
    return 0
