# SPDX-License-Identifier: GPL-3.0-or-later
"""A live queue as Maui would see it."""

from __future__ import annotations

import time
from typing import Any

from ...errors import UsageError
from ...schedulers.base import Scheduler
from .policy import Policy


def now() -> int:
    return int(time.time())


def observe(scheduler: Scheduler, policy: Policy) -> dict[str, Any]:
    raise UsageError(f"the maui model cannot read the {scheduler.name} queue; give it a --snapshot")
