# SPDX-License-Identifier: GPL-3.0-or-later
"""Submit one job description to any scheduler, list jobs, and wait for them."""
