# SPDX-License-Identifier: GPL-3.0-or-later
"""The files by which ugsubmit's users find their runs: info.txt, jobid, lastRun, jobid.ID and ugjobs."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence

from ..schedulers.description import Description
from ..schedulers.units import clock
from ..submit.dispatch import Submission
from ..submit.launchers import join
from ..text import printable

_HEADER = "JOBID     EXECDATE      DIRECTORY\n"


def info(words: Sequence[str], job: Description, submission: Submission, cluster: str, email: str) -> str:
    receipt = submission.receipt
    fields = {
        "command line": join(["ugsubmit", *words]),
        "submitted as": join(submission.command),
        "cluster": cluster,
        "submit by": "ugsubmit",
        "exec path": job.environment["UGS_MYDIR"],
        "jobname": job.name,
        "nnodes": job.nodes or "",
        "nppn": job.environment["UGS_NPPN"],
        "npe": job.processes,
        "walltime": clock(job.walltime) if job.walltime else "unlimited",
        "executable": job.command[0] if job.command else "",
        "arguments": join(job.command[1:]),
        "date": _date(receipt.submitted),
        "email": email,
        "output": receipt.run_dir,
        **({"job id": receipt.job} if receipt.job else {}),
    }
    return "".join(f" {label + ':':<13} {printable(str(value))}".rstrip() + "\n" for label, value in fields.items())


def leave(start: str, submission: Submission, text: str, listed: bool) -> list[str]:
    """Write them all and return what could not be: the job is in, so nothing here may fail it."""
    receipt = submission.receipt
    problems = _append(os.path.join(receipt.run_dir, "info.txt"), text + "\n")
    if receipt.job:
        problems += _append(os.path.join(receipt.run_dir, "jobid"), receipt.job + "\n")
    if listed:
        problems += link(receipt.run_dir, os.path.join(start, "lastRun"))
    if listed and submission.exit_status is None:
        problems += link(receipt.run_dir, os.path.join(start, f"jobid.{receipt.job}"))
        line = f"{receipt.job}    {_date(receipt.submitted)}    {printable(receipt.run_dir)}\n"
        problems += _append(os.path.join(start, "ugjobs"), line, _HEADER)
    return problems


def link(target: str, path: str) -> list[str]:
    """Make a link or move one, but replace nothing else."""
    if os.path.lexists(path) and not os.path.islink(path):
        return [f"{path} is not a link, so it was left as it is"]
    temporary = f"{path}.{os.urandom(4).hex()}"
    try:
        os.symlink(target, temporary)
        os.replace(temporary, path)
    except OSError as error:
        return [f"the link {path} cannot be made: {error.strerror}"]
    return []


def _append(path: str, text: str, header: str = "") -> list[str]:
    try:
        with open(path, "a", encoding="utf-8") as file:
            file.write(text if file.tell() else header + text)
    except OSError as error:
        return [f"{path} cannot be written: {error.strerror}"]
    return []


def _date(when: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S%z", time.localtime(when))
