# SPDX-License-Identifier: GPL-3.0-or-later
"""Programs that the roles feed to a host's Python. Each is one file that imports nothing of ours."""
