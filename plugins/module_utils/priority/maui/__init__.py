# SPDX-License-Identifier: GPL-3.0-or-later
"""Maui 3.3.1's job priority, oddities included: the numbers are those that a site's Maui would compute."""
