# SPDX-License-Identifier: GPL-3.0-or-later
"""`pps`: the list of ranks, under the name and flags of PMIx's tool. It never connects to a job."""

from __future__ import annotations

import argparse
import os
import sys

from ..errors import UsageError
from ..hosts.head import Head
from ..leftovers.report import problem_lines
from ..ranks import report, workflow
from ..schedulers import PROGRAMS
from ..text import printable
from ..version import VERSION
from . import front, reach

# They say how to reach a PMIx server, and /proc needs no reaching.
_CONNECTING = ("--system-server-first", "--system-server-only", "--system-server")
_CONNECTING_WITH_VALUE = ("--wait-to-connect", "--num-connect-retries", "--tmpdir")


def parser() -> argparse.ArgumentParser:
    """The original's flags, and --scheduler."""
    parser = argparse.ArgumentParser("pps", description="List MPI namespaces and their ranks.", add_help=False)
    add = parser.add_argument
    add("-h", "--help", nargs="?", const="", metavar="TOPIC", help="show this help")
    add("-V", "--version", action="version", version=f"pps (jobwarden) {VERSION}")
    add("-v", "--verbose", "--daemons", dest="daemons", action="store_true", help="add launchers and MPI daemons")
    add("--pid", metavar="PID", help="only what this launcher started; file:PATH reads the pid from a file")
    add("--namespace", metavar="NAME", help="only this namespace")
    add("--uri", metavar="URI", help="only the launch of the server with this URI; file:PATH reads it from a file")
    add("--nodes", action="store_true", help="add each node's state, slots and slots in use")
    add("--parseable", action="store_true", help="print colon-separated lines")
    add("--scheduler", metavar="NAME", help="by default, one that is set up here, or else this host alone")
    add(*_CONNECTING, action="store_true", help="accepted, and not needed")
    add(*_CONNECTING_WITH_VALUE, metavar="VALUE", help="accepted, and not needed")
    return parser


def main(argv: list[str] | None = None) -> int:
    """Run `pps` and return its exit status."""
    arguments = parser().parse_args(argv)
    if arguments.help is not None:
        parser().print_help()
        return 0
    return front.guarded("pps", lambda: _list(arguments))


def _list(arguments: argparse.Namespace) -> int:
    question = workflow.Question(
        namespace=arguments.namespace or _namespace(_value(arguments.uri)),
        launcher=_value(arguments.pid),
        daemons=arguments.daemons,
        nodes=arguments.nodes,
    )
    found = Head().installed(*PROGRAMS.values())
    installed = [name for name, program in PROGRAMS.items() if program in found]
    if installed:  # nothing is changed, so of several schedulers any will do to name the hosts
        cluster = reach.cluster(arguments.scheduler, tie=installed[0])
    else:
        cluster = reach.cluster(arguments.scheduler or "local")
    with cluster as (scheduler, fleet):
        result = workflow.list_ranks(question, scheduler, fleet)
    if arguments.parseable:
        sys.stdout.writelines(f"{line}\n" for line in report.parseable(result))
        sys.stderr.writelines(f"{line}\n" for line in problem_lines(result["problems"]))
    else:
        _announce([namespace["namespace"] for namespace in result["namespaces"]])
        front.print_lines(lambda: ["", *report.lines(result)])
    return int(result["failed"])


def _announce(namespaces: list[str]) -> None:
    """PMIx's pps prints this line on standard error, so a script that reads only that stream gets a copy."""
    line = printable(f"Active nspaces: {','.join(namespaces)}")
    print(line)
    is_same_stream = os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    if not is_same_stream and not sys.stderr.isatty():
        print(line, file=sys.stderr)


def _value(text: str | None) -> str | None:
    """An option's value. `file:PATH` stands for the first line of that file."""
    if not text or not text.lower().startswith("file:"):
        return text
    path = text[len("file:") :]
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.readline().strip()
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from None


def _namespace(uri: str | None) -> str | None:
    """The namespace of a launch's ranks. Its URI begins NAMESPACE.RANK; with the launcher's own, which is one less."""
    if uri is None:
        return None
    server = uri.partition(";")[0].rpartition(".")[0]
    if server.isdecimal():  # Open MPI 4
        return str(int(server) + 1)
    if server.endswith("@0"):  # Open MPI 5
        return server.removesuffix("@0") + "@1"
    raise UsageError(f"{uri!r} is not the URI of an Open MPI launcher; select with --namespace or --pid")
