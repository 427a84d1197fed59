# SPDX-License-Identifier: GPL-3.0-or-later
"""A picture of the queue, kept current event by event."""
