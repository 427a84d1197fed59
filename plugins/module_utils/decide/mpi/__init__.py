# SPDX-License-Identifier: GPL-3.0-or-later
"""The MPIs that are recognised."""

from . import hydra, lam, mvapich, openmpi, p4, pals, smpd, srun

# srun is last: an MPI's own daemons may have been started by it, and pass its variables on.
ALL = tuple(module.SIGNATURE for module in (openmpi, hydra, lam, mvapich, smpd, p4, pals, srun))
