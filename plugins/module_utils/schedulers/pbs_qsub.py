# SPDX-License-Identifier: GPL-3.0-or-later
"""The options of the first PBS's qsub, which PBS Pro, Torque and Moab still share."""

from __future__ import annotations

from collections.abc import Iterable

from ..node.commands import Command
from .description import Description
from .dialect import Accepted, Dialect, Files, Option, given, mail_letters
from .pbs_family import ID
from .units import clock


class Qsub(Dialect):
    prefix = "#PBS"
    reply = bare_reply = ID
    job_variable = "PBS_JOBID"
    host_file = "$PBS_NODEFILE"
    spools = True
    # The job starts from a login shell, whose profile may reset the paths. PBS Pro overwrites the thread count.
    loses = ("PATH", "LD_LIBRARY_PATH", "OMP_NUM_THREADS")

    def submit(self, job: Description, files: Files, script: str) -> Accepted:
        # Grid Engine has a qsub too, which would run the script and ignore every directive. It has no such server.
        self.scheduler.cluster_names()
        return super().submit(job, files, script)


def common_options(job: Description, files: Files) -> list[Option]:
    """All but the nodes, the array and the dependencies."""
    batch = not job.interactive
    return given(
        (True, "-N", job.name),
        (job.walltime, "-l", f"walltime={clock(job.walltime)}"),
        (job.queue, "-q", job.queue),
        (job.account, "-A", job.account),
        (job.mail, "-m", mail_letters(job, "bea")),
        (job.email, "-M", job.email),
        (True, "-V"),
        (batch, "-S", "/bin/bash"),
        (batch, "-j", "oe"),
        (batch, "-o", files.name("error")),
    )


def node_options(dialect: Dialect, job: Description) -> list[Option]:
    """Torque's way to ask for nodes, which Moab shares."""
    if job.gpus:
        dialect.density(job, "GPUs")
    cores = -(-job.density // (job.per_core or 1))
    parts = (job.nodes, job.constraint, f"ppn={cores}", job.gpus and f"gpus={job.gpus}")
    return given(
        (job.nodes, "-l", "nodes=" + ":".join(str(part) for part in parts if part)),
        (not job.nodes, "-l", f"procs={job.processes}"),
        (not job.nodes and job.constraint, "-l", f"feature={job.constraint}"),
        (memory := dialect.memory_per_process(job), "-l", f"pmem={memory}mb"),
    )


def conditions(dialect: Dialect, job: Description) -> Iterable[tuple[str, str]]:
    """Each dependency as its kind and an id."""
    for kind, ids in (("afterany", job.after), ("afterok", job.after_ok)):
        yield from ((kind, text) for text in dialect.dependencies(ids))


def shell_only(dialect: Dialect, program: str, job: Description, files: Files) -> Command:
    """An interactive job, where that can only be a shell."""
    if job.command:
        raise dialect.cannot("run a command interactively", "Leave the command out to get a shell.")
    return Command([program, "-I", *dialect.arguments(job, files)])
