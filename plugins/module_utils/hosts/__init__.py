# SPDX-License-Identifier: GPL-3.0-or-later
"""Reaching hosts: the fleet, the head, and the transports."""
