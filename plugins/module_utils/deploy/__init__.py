# SPDX-License-Identifier: GPL-3.0-or-later
"""Putting jobwarden on a cluster, pausing it there, and telling whether it works."""
