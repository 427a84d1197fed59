# SPDX-License-Identifier: GPL-3.0-or-later
"""May this process be ended? Pure functions that import nothing else of ours, and are sent to nodes."""
