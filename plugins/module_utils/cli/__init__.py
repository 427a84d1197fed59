# SPDX-License-Identifier: GPL-3.0-or-later
"""The command line: `jobwarden` and the drop-in commands."""
