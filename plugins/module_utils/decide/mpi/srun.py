# SPDX-License-Identifier: GPL-3.0-or-later
"""Ranks that srun starts itself, through PMIx, PMI2 or Cray's PMI. They have no daemons but Slurm's."""

from __future__ import annotations

from .base import Environment, Rank, Signature, rank_from


def _rank(env: Environment) -> Rank | None:
    step = f"{env.get('SLURM_JOB_ID')}.{env.get('SLURM_STEP_ID')}"
    # A job that a rank submits inherits these, and they then name another job than its own.
    if env.get("PMIX_NAMESPACE") == f"slurm.pmix.{step}":
        return rank_from(env, "srun", env["PMIX_NAMESPACE"], "PMIX_RANK", "SLURM_LOCALID", "SLURM_NTASKS")
    if env.get("PMI_JOBID") == step:
        return rank_from(env, "srun", f"slurm.pmi2.{step}", "PMI_RANK", "SLURM_LOCALID", "PMI_SIZE")
    if "SLURM_STEP_ID" in env and env.get("PMI_JOBID", "") == env.get("SLURM_JOB_ID"):  # --mpi=cray_shasta
        return rank_from(env, "srun", f"slurm.cray.{step}", "PMI_RANK", "SLURM_LOCALID", "PMI_SIZE")
    return None


SIGNATURE = Signature(
    "srun",
    rank_variables=("PMIX_RANK", "PMI_JOBID", "PMI_RANK", "PMI_SIZE", "SLURM_STEP_ID", "SLURM_LOCALID", "SLURM_NTASKS"),
    rank=_rank,
)
