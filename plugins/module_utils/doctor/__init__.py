# SPDX-License-Identifier: GPL-3.0-or-later
"""Will jobwarden work on this cluster, and why does the cluster leak?"""
