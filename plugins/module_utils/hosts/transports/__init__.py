# SPDX-License-Identifier: GPL-3.0-or-later
"""Ways to call the handler on a host."""
