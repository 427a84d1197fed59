# SPDX-License-Identifier: GPL-3.0-or-later
"""The MPIs that are recognised."""

from . import hydra, lam, mvapich, openmpi, p4, smpd

ALL = (openmpi.SIGNATURE, hydra.SIGNATURE, lam.SIGNATURE, mvapich.SIGNATURE, smpd.SIGNATURE, p4.SIGNATURE)
