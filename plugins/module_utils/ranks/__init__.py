# SPDX-License-Identifier: GPL-3.0-or-later
"""A live view of every MPI rank."""
