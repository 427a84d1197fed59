# SPDX-License-Identifier: GPL-3.0-or-later
"""What jobs leave behind: observe the hosts, make a plan, end what it says, and report."""
