# SPDX-License-Identifier: GPL-3.0-or-later
"""A command that is itself a batch script. Our script runs it, so no scheduler would read its directives."""

from __future__ import annotations

import os
import re
import shutil

from ..errors import UsageError
from ..schedulers.description import Description
from ..text import shorten

_DIRECTIVE = re.compile(
    rb"^(?:#(?:SBATCH|PBS|BSUB|MSUB)[ \t]+-|#\$[ \t]*-[A-Za-z]"
    rb"|#[ \t]*@[ \t]*(?:job_type|total_tasks|wall_clock_limit)\b).*",
    re.MULTILINE,
)
_SHELLS = ("sh", "bash", "dash", "ksh", "zsh", "csh", "tcsh")
_READ = 65536
_SHOWN = 5


def check(job: Description) -> list[str]:
    """Refuse a batch script as the command. One that is handed to a shell is only worth a note, which is returned."""
    script, found = _find(job)
    if found and script == job.command[0]:
        raise UsageError(
            f"{script} has directives that no scheduler would read: {found}. Ask for those with options, and then "
            f"remove them or run it as `bash {script}`. Or submit it with the scheduler's own command."
        )
    return notes(job)


def notes(job: Description) -> list[str]:
    """A sentence on the directives that will go unread, if there are any."""
    script, found = _find(job)
    return [f"No scheduler reads the directives in {script}: {found}."] if found else []


def _find(job: Description) -> tuple[str, str]:
    """The word of the command that may be a script, and its directives."""
    if not job.command:
        return "", ""
    script, *arguments = job.command
    if os.path.basename(script) in _SHELLS:
        script = next((word for word in arguments if not word.startswith("-")), "")
    elif "/" not in script and (on_path := shutil.which(script)):
        return script, _directives(on_path)
    return script, _directives(os.path.join(job.directory, script))


def _directives(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, "rb") as file:
            start = file.read(_READ)
    except OSError:  # it may be readable only where the job runs
        return ""
    if b"\0" in start:
        return ""
    lines = [shorten(line.decode(errors="replace").strip(), 60) for line in _DIRECTIVE.findall(start)]
    more = f" and {len(lines) - _SHOWN} more" if len(lines) > _SHOWN else ""
    return ", ".join(lines[:_SHOWN]) + more
