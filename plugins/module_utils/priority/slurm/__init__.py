# SPDX-License-Identifier: GPL-3.0-or-later
"""Slurm's multifactor priority."""
