# SPDX-License-Identifier: GPL-3.0-or-later
"""MVAPICH's mpirun_rsh: version 1 starts ranks over rsh or ssh, and later ones start an mpispawn on each host."""

from __future__ import annotations

from .base import Environment, Launch, Rank, Signature, assignments, rank_from

_RANKS = (  # from version 3, in version 2, and in version 1
    ("MVP_COMM_WORLD_RANK", "MVP_COMM_WORLD_LOCAL_RANK", "MVP_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_SIZE"),
    ("MPIRUN_RANK", "", "MPIRUN_NPROCS"),
)


def _in_environment(env: Environment) -> Launch | None:
    for prefix in ("MPISPAWN_MPIRUN_", "MPIRUN_"):
        if prefix + "HOST" in env and prefix + "PORT" in env:
            return Launch("MVAPICH", env[prefix + "HOST"], env[prefix + "PORT"], env.get(prefix + "ID", ""))
    return None


def _rank(env: Environment) -> Rank | None:
    return next((rank for names in _RANKS if (rank := rank_from(env, "MVAPICH", "", *names))), None)


SIGNATURE = Signature(
    "MVAPICH",
    tuple(prefix + name for prefix in ("MPISPAWN_MPIRUN_", "MPIRUN_") for name in ("HOST", "PORT", "ID")),
    daemons=("mpispawn",),
    in_command=lambda command: _in_environment(assignments(command)),
    in_environment=_in_environment,
    rank_variables=tuple(name for names in _RANKS for name in names if name),
    rank=_rank,
    file_names=(r"/(?:dev/shm|tmp)/(?:ib_shmem|ib_pool|ib_shmem_coll|slot_shmem)-[^/]+",),
)
