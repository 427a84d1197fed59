# SPDX-License-Identifier: GPL-3.0-or-later
"""The outcome of one check."""

from __future__ import annotations

from typing import NamedTuple

OK = "ok"
WARN = "warn"
FAIL = "fail"


class Check(NamedTuple):
    check: str
    status: str
    message: str
    fix: str = ""
