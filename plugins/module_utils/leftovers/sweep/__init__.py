# SPDX-License-Identifier: GPL-3.0-or-later
"""Find what jobs left behind on a whole fleet, and end it where it is proven to be an orphan."""
