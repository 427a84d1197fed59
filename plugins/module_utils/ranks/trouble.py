# SPDX-License-Identifier: GPL-3.0-or-later
"""What looks wrong in a launch."""

from __future__ import annotations

import statistics

from .views import Member, Namespace

_BY_STATE = {"T": "stopped", "t": "stopped", "Z": "zombie", "D": "blocked"}
# Per cent of one CPU. A busy rank on a crowded host may get little, but an idle one gets next to nothing.
_BUSY = 10
_IDLE = 2


def of_ranks(space: Namespace) -> list[str | None]:
    """For each rank: stopped, zombie, blocked (state D), idle, or None."""
    shares = [member.cpu for member in space.ranks if member.cpu is not None]
    others_are_busy = bool(shares) and statistics.median_high(shares) >= _BUSY

    def of(member: Member) -> str | None:
        idle = others_are_busy and member.cpu is not None and member.cpu < _IDLE and member.process.state == "S"
        return _BY_STATE.get(member.process.state, "idle" if idle else None)

    return list(map(of, space.ranks))
