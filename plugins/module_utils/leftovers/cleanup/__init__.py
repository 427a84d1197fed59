# SPDX-License-Identifier: GPL-3.0-or-later
"""Verdicts on processes, and the workflows that act on them."""
