# SPDX-License-Identifier: GPL-3.0-or-later
"""Ranks that HPE Cray's PALS starts, through its mpiexec or aprun. Its daemon is the system's, and is no job's."""

from __future__ import annotations

from .base import Environment, Rank, Signature, rank_from

_RANK = ("PALS_RANKID", "PALS_LOCAL_RANKID", "PMI_SIZE")


def _rank(env: Environment) -> Rank | None:
    # srun sets these too, beside its own, which can be checked against the job.
    if "PALS_APID" not in env or "SLURM_STEP_ID" in env or ("SLURM_JOB_ID" in env and "PMI_JOBID" in env):
        return None
    return rank_from(env, "PALS", f"pals-{env['PALS_APID']}", *_RANK)


SIGNATURE = Signature("PALS", rank_variables=("PALS_APID", *_RANK), rank=_rank)
