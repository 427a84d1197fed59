# SPDX-License-Identifier: GPL-3.0-or-later
"""The zipapp is every command at once. The name that it is called by says which."""

from __future__ import annotations

import os
import sys

# Each command's module in this package, and what it is for.
COMMANDS = {
    "jobwarden": ("main", "clean up after batch jobs, submit them, and explain the queue"),
    "jobwarden-logs": ("logs", "print jobwarden's audit and submission logs"),
    "cdel": ("cdel", "delete jobs and end every process that they left"),
    "pps": ("pps", "list the MPI processes on a cluster"),
    "ugsubmit": ("ugsubmit", "submit a parallel job to any scheduler"),
    "uginfo": ("uginfo", "list jobs"),
    "ugcancel": ("ugcancel", "cancel jobs and end every process that they left"),
}


def run(command: str, argv: list[str]) -> int:
    module, _ = COMMANDS.get(command, COMMANDS["jobwarden"])
    return int(__import__(f"{__package__}.{module}", fromlist=["main"]).main(argv))


def main() -> int:
    return run(os.path.basename(sys.argv[0]), sys.argv[1:])
