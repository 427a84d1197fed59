# SPDX-License-Identifier: GPL-3.0-or-later
"""`jobwarden node` and `jobwarden check`: two views of the Plan that a sweep of one host would make."""
