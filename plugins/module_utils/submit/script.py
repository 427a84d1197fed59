# SPDX-License-Identifier: GPL-3.0-or-later
"""The job script: the scheduler's directives, then the command, then a note of how it ended."""

from __future__ import annotations

import os

from ..schedulers.description import Description
from ..schedulers.dialect import Dialect, Files
from . import launchers, mpirun, srun
from .launchers import join, quote

STATUS_VERSION = 1


def render(job: Description, files: Files, dialect: Dialect) -> str:
    """The script's text. Raises UsageError for a job that the scheduler cannot run as described."""
    dialect.check(job)
    task = f".${{{dialect.task_variable}}}" if job.array else ""
    output, status = quote(files.path("output")) + task, quote(files.path("status")) + task
    fields = f'"version": {STATUS_VERSION}, "job": "%s", "exit_status": %s, "seconds": %s, "stopped": %s'
    variable = (job.array and dialect.array_variable) or dialect.job_variable
    values = f'"${variable}" "$1" "$SECONDS" "$jobwarden_stopped"'
    run = f"(cd {quote(job.directory)} && {_command(job, dialect)})"
    if job.interactive and job.command:
        run += f" 2>&1 | tee -ia {output}"
    lines = [
        "#!/bin/bash",
        *([] if job.interactive or job.allocate else dialect.directives(job, files)),
        "",
        *([f"exec >>{output} 2>&1"] if dialect.writes_own_output(files) and not job.interactive else []),
        *_environment(job, dialect),
        "",
        "# Schedulers forget a job once it is over, so the exit status is kept here.",
        f"note() {{ printf '{{{fields}}}\\n' {values} >{status}; }}",
        "jobwarden_stopped=false",
        "trap jobwarden_stopped=true TERM",
        "trap : INT USR1 USR2 XCPU",
        "note null || exit",
        "",
        run,
        "",
        "status=${PIPESTATUS[0]}",
        'note "$status"',
        *(f"[ $status != {reserved} ] || status=1 # {meaning}" for reserved, meaning in dialect.reserved.items()),
        'exit "$status"',
    ]
    return "\n".join(lines) + "\n"


def _environment(job: Description, dialect: Dialect) -> list[str]:
    lines = dialect.preamble(job)
    lines += [f"export {name}={quote(os.environ[name])}" for name in dialect.loses if name in os.environ]
    lines += [f"export {name}={quote(value)}" for name, value in job.environment.items()]
    if job.array:
        lines.append(f"export JOBWARDEN_TASK=${dialect.task_variable}")
    if launchers.chosen(job) == "mpirun":
        lines += mpirun.settings(job, dialect)
    elif launchers.chosen(job) == "srun":
        lines += srun.settings(job)
    return lines


def _command(job: Description, dialect: Dialect) -> str:
    if not job.command:
        return "exec ${SHELL:-/bin/bash}"
    words = launchers.launch(job)
    if launchers.chosen(job) != "mpirun":
        return dialect.limited(job, join(words))
    after_name = len(job.prefix) + 1
    forwarding = mpirun.options(job, dialect)
    return dialect.limited(job, f"{join(words[:after_name])}{forwarding} {join(words[after_name:])}")
