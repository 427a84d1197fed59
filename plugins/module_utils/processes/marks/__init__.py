# SPDX-License-Identifier: GPL-3.0-or-later
"""How each scheduler's jobs are recognised on a node. Those that we did not ask matter too: their claims spare."""

from . import gridengine, local, others, slurm

ALL = (gridengine.MARKS, slurm.MARKS, local.MARKS, *others.MARKS)
