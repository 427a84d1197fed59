# SPDX-License-Identifier: GPL-3.0-or-later
"""The job script: the scheduler's directives, then the command, then a note of how it ended."""

from __future__ import annotations

from ..schedulers.description import Description
from ..schedulers.dialect import Dialect, Files
from .launchers import join, launch, quote

STATUS_VERSION = 1


def render(job: Description, files: Files, dialect: Dialect) -> str:
    dialect.check(job)
    task = f".${{{dialect.task_variable}}}" if job.array else ""
    output, status = quote(files.path("output")) + task, quote(files.path("status")) + task
    fields = f'"version": {STATUS_VERSION}, "job": "%s", "exit_status": %s, "seconds": %s, "stopped": %s'
    variable = (job.array and dialect.array_variable) or dialect.job_variable
    values = f'"${variable}" "$1" "$SECONDS" "$jobwarden_stopped"'
    command = dialect.limited(job, join(launch(job))) if job.command else "exec ${SHELL:-/bin/bash}"
    run = f"(cd {quote(job.directory)} && {command})"
    if job.interactive and job.command:
        run += f" 2>&1 | tee -ia {output}"
    lines = [
        "#!/bin/bash",
        *([] if job.interactive or job.allocate else dialect.directives(job, files)),
        "",
        *([f"exec >>{output} 2>&1"] if dialect.writes_own_output(files) and not job.interactive else []),
        *(f"export {name}={quote(value)}" for name, value in job.environment.items()),
        *([f"export JOBWARDEN_TASK=${dialect.task_variable}"] if job.array else []),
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
