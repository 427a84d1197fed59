# SPDX-License-Identifier: GPL-3.0-or-later
"""What each waiting job's priority is made of: a snapshot goes into a model, and its ranking into a report."""
