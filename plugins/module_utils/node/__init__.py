# SPDX-License-Identifier: GPL-3.0-or-later
"""What runs on a node: reading /proc, signals, and the handler that answers requests."""
