# SPDX-License-Identifier: GPL-3.0-or-later
"""Views of the logs of the head and the nodes: who ended what, and who leaks."""
