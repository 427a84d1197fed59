# SPDX-License-Identifier: GPL-3.0-or-later
"""The `jobwarden` command. It loads only the subcommand that was asked for."""

from __future__ import annotations

import sys

from ..version import VERSION

# Each is a module of this package with `add_arguments(parser)` and `run(arguments) -> exit status`.
SUBCOMMANDS = {
    "cleanup": "delete jobs and end every process that they left on any host",
    "sweep": "find the processes that jobs left behind on all hosts, and end them",
    "node": "show every user's process on one node, and whether the node is clean",
    "check": "for a health check: fail if this node has an orphan or a stuck job",
    "ranks": "list the MPI ranks that are running",
    "history": "show who or what ended which processes, when and why",
    "leaks": "sum up what jobs left behind, by user, program or node",
    "submit": "submit a job to any scheduler",
    "jobs": "list, describe or wait for jobs",
    "priority": "show what each waiting job's priority is made of",
    "queues": "show which queues can take jobs, and why the others cannot",
    "categories": "group the jobs that are the same to the scheduler",
    "why": "say why a job is waiting",
    "watch": "print changes in the queue as JSON lines",
    "epilog": "for the scheduler's epilog: end what the run that called it left on this host",
    "mail": "for the setting notice_command: mail a notice to the job's owner",
    "status": "show what is deployed, what enforces, and whether it runs",
    "pause": "stop all unattended killing in the fleet, or let it go on",
    "doctor": "check whether jobwarden will work on this cluster",
}

# Those that visit hosts show their own progress, and the others print as they go.
_ONLY_ASK_THE_SCHEDULER = ("jobs", "priority", "queues", "categories", "why")

_OBJECTS_BETWEEN_COLLECTIONS = 100_000

USAGE = "usage: jobwarden [--version] SUBCOMMAND [options]"


def main(argv: list[str] | None = None) -> int:
    name, *rest = (sys.argv[1:] if argv is None else argv) or [""]
    if name == "--version":
        print(f"jobwarden {VERSION}")
        return 0
    if name not in SUBCOMMANDS:
        asked = name in ("-h", "--help")
        lines = [f"  {known:<11} {summary}" for known, summary in SUBCOMMANDS.items()]
        complaint = [] if asked or not name else [f"jobwarden: there is no subcommand {name!r}"]
        hint = "`jobwarden SUBCOMMAND --help` lists its options."
        print(*complaint, USAGE, "", *lines, "", hint, sep="\n", file=sys.stdout if asked else sys.stderr)
        return 0 if asked else 2

    import gc
    import importlib

    # Nearly all that we make lives until we exit, and Python would go over it again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)

    from . import front

    subcommand = importlib.import_module(f"{__package__}.{name}")
    parser = front.Parser(f"jobwarden {name}", SUBCOMMANDS[name])
    subcommand.add_arguments(parser)

    def work() -> int:
        arguments = parser.parse(rest)
        if name not in _ONLY_ASK_THE_SCHEDULER:
            return int(subcommand.run(arguments))
        from . import progress

        with progress.shown():
            return int(subcommand.run(arguments))

    status = front.guarded("jobwarden", work)
    gc.freeze()  # and once more as it exits
    return status
