# SPDX-License-Identifier: GPL-3.0-or-later
"""How each scheduler's jobs are recognised on a node. Those that we did not ask matter too: their claims spare."""

from . import gridengine, loadleveler, local, lsf, others, pbs, slurm

ALL = (gridengine.MARKS, slurm.MARKS, local.MARKS, pbs.MARKS, lsf.MARKS, loadleveler.MARKS, *others.MARKS)


def has_supervisors(scheduler: str) -> bool:
    """Whether the scheduler's parent of a job's processes can be recognised."""
    family = "pbs" if scheduler in pbs.SCHEDULERS else scheduler
    return any(each.supervisors or each.starters for each in ALL if each.scheduler == family)
