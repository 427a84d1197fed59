# SPDX-License-Identifier: GPL-3.0-or-later
"""How a job's processes are started inside its allocation. Any launcher goes with any scheduler."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterable

from ..errors import UsageError
from ..schedulers.description import Description

# Launchers look for these even among the program's own arguments, or lose them on the way to other hosts.
_INTERCEPTED = re.compile(r":?|--?(?:\w*mca|am|tune)")
# Marks where an array's index goes. No argument can hold this character.
_INDEX = "\0"


def quote(word: str) -> str:
    """For bash, on one line and with no #: some schedulers read directives anywhere in a script."""
    if _INDEX in word:
        return '"$JOBWARDEN_TASK"'.join(quote(piece) if piece else "" for piece in word.split(_INDEX))
    if word.isprintable() and "#" not in word:
        return shlex.quote(word)
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b"#'\\" else f"\\x{byte:02x}" for byte in os.fsencode(word)
    )
    return f"$'{''.join(escaped)}'"


def join(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


def chosen(job: Description) -> str:
    """The launcher's name."""
    return job.launcher or ("mpirun" if job.processes > 1 else "none")


def launch(job: Description) -> list[str]:
    """The profiler, the launcher and the command."""
    name = chosen(job)
    if job.placeholder:
        job = job._replace(command=tuple(word.replace(job.placeholder, _INDEX) for word in job.command))
    if name == "none":
        if job.launcher_options:
            raise UsageError("there are launcher options but no launcher; choose one")
        return [*job.prefix, *job.command]
    start = [*job.prefix, name, *_PLACEMENT[name](job), *job.launcher_options]
    if name == "runjob":  # it takes what follows the colon as it is, and its nodes have no shell
        return [*start, ":", *job.command]
    if any(map(_INTERCEPTED.fullmatch, job.command)):
        return [*start, "/bin/bash", "-c", f"exec {join(job.command)}"]
    return [*start, *job.command]


def _given(option: str, value: int) -> list[str]:
    return [option, str(value)] if value else []


def _node_shares(job: Description) -> int:
    """runjob splits a node into a power of two of equal shares. A job on one node can leave some unused."""
    shares = 1 << (job.per_node - 1).bit_length()
    if shares > 64 or (shares != job.per_node and job.nodes > 1):
        raise UsageError(
            f"runjob cannot put {job.per_node} processes on a node. Give per_node 1, 2, 4, 8, 16, 32 or 64."
        )
    return shares


_PLACEMENT: dict[str, Callable[[Description], list[str]]] = {
    # Every MPI spells "per node" differently, but all follow the scheduler's allocation.
    "mpirun": lambda job: _given("-np", job.processes),
    "srun": lambda job: _given("--ntasks", job.processes) + _given("--ntasks-per-node", job.per_node),
    "aprun": lambda job: _given("-n", job.processes) + _given("-N", job.per_node) + _given("-j", job.per_core),
    "runjob": lambda job: [
        *_given("--np", job.processes),
        *_given("--ranks-per-node", job.per_node and _node_shares(job)),
        *(word for name in job.environment for word in ("--exp-env", name)),
    ],
}
