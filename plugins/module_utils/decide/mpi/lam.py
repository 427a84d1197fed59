# SPDX-License-Identifier: GPL-3.0-or-later
"""LAM/MPI. Its daemons are booted before mpirun and stay after it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..runs import Run
from .base import Environment, Launch, Rank, Signature, option, rank_from

_SUFFIX = re.compile(r"sge-(\d+)-(?:undefined|(\d+))|slurm-(\d+)", re.ASCII)
_PBS_SUFFIX = re.compile(r"pbs-(\d+)(?:\[(\d+)\])?(?:\.([^.]+).*)?", re.ASCII)


def _in_command(command: str) -> Launch | None:
    host, port = option(command, "-H"), option(command, "-P")
    booting = "lamd" in command or "hboot" in command
    return Launch("LAM", host, port, lasting=True) if booting and host and port.isdecimal() else None


def _job(command: str, env: Environment) -> Run | None:
    suffix = option(command, "-sessionsuffix") or env.get("LAM_MPI_SESSION_SUFFIX", "")
    if pbs := _PBS_SUFFIX.fullmatch(suffix):
        return Run("pbs", pbs[1] + ("[]" if pbs[2] else ""), pbs[2] or "", pbs[3] or "")
    match = _SUFFIX.fullmatch(suffix)
    if not match:
        return None
    return Run("slurm", match[3]) if match[3] else Run("gridengine", match[1], match[2] or "")


def _directories(env: Environment, command: str, hostname: str) -> Sequence[str]:
    if not _in_command(command) or "USER" not in env:
        return ()
    suffix = option(command, "-sessionsuffix") or env.get("LAM_MPI_SESSION_SUFFIX", "")
    prefix = option(command, "-sessionprefix") or env.get("LAM_MPI_SESSION_PREFIX") or env.get("TMPDIR") or "/tmp"
    return [f"{prefix.rstrip('/')}/lam-{env['USER']}@{hostname}" + (f"-{suffix}" if suffix else "")]


def _rank(env: Environment) -> Rank | None:
    # LAMJOBID is the node number and pid of mpirun.
    namespace = "-".join(
        filter(None, ["lam", env.get("LAM_MPI_SESSION_SUFFIX"), env.get("LAMJOBID", "").replace(":", ".")])
    )
    return rank_from(env, "LAM", namespace, "LAMRANK", "", "LAMWORLD")


SIGNATURE = Signature(
    "LAM",
    ("LAM_MPI_SESSION_SUFFIX", "LAM_MPI_SESSION_PREFIX", "TMPDIR", "USER"),
    daemons=("lamd",),
    in_command=_in_command,
    job=_job,
    rank_variables=("LAMRANK", "LAMWORLD", "LAMJOBID"),
    rank=_rank,
    directories=_directories,
    directory_names=(r"/.*/lam-[^/@]+@[^/]+",),
    session_files=(
        r"lam-(?:killfile|(?:kernel|io)-socket|registry(?:-tmp|-lock)?)",
        r"lam-(?:flatd\d+|\d+(?:-stdin|-stdout|-stderr)?)",
    ),
)
