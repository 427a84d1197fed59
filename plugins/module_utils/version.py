# SPDX-License-Identifier: GPL-3.0-or-later
"""The release. galaxy.yml repeats it, and a test keeps the two equal."""

VERSION = "0.2.0"
