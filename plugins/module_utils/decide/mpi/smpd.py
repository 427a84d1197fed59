# SPDX-License-Identifier: GPL-3.0-or-later
"""MPICH2's smpd, and its mpiexec's fallback of starting each rank over rsh or ssh."""

from __future__ import annotations

from .base import Environment, Launch, Rank, Signature, assignments, option, rank_from


def _in_environment(env: Environment) -> Launch | None:
    if "PMI_ROOT_HOST" in env and "PMI_ROOT_PORT" in env:
        return Launch("MPICH2", env["PMI_ROOT_HOST"], env["PMI_ROOT_PORT"], env.get("PMI_KVS", ""))
    return None


def _in_command(command: str) -> Launch | None:
    port = option(command, "-port")
    # A job's daemons have nothing in common but the port that it chose. Many may use the default one.
    if ("smpd" in command or "mpiexec" in command) and port.isdecimal() and port != "8676":
        return Launch("smpd", "*", port, lasting=True)
    return _in_environment(assignments(command))


def _rank(env: Environment) -> Rank | None:
    return rank_from(env, "MPICH2", env["PMI_KVS"], "PMI_RANK", "", "PMI_SIZE") if "PMI_KVS" in env else None


SIGNATURE = Signature(
    "smpd",
    ("PMI_ROOT_HOST", "PMI_ROOT_PORT", "PMI_KVS"),
    daemons=("smpd",),
    in_command=_in_command,
    in_environment=_in_environment,
    rank_variables=("PMI_RANK", "PMI_SIZE"),
    rank=_rank,
)
