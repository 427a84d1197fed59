# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether a node takes jobs, and returning it to service."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..hosts.fleet import Fleet
from ..schedulers.base import Scheduler
from ..schedulers.queue_state import Condition, Queue, Status
from ..schedulers.readers import reader_for

# Those that a drain or a failure sets, and `Scheduler.resume` clears.
_TAKEN_OUT = {Condition.DRAINED, Condition.DRAINING, Condition.DISABLED, Condition.DOWN}


def queues_of(spelling: str, scheduler: Scheduler, fleet: Fleet) -> list[Queue]:
    """The queue instances or partitions of the node of that name, or else of all the nodes of that machine."""
    machine = fleet.host(spelling).name
    queues = [queue for queue in reader_for(scheduler).queues() if fleet.host(queue.host).name == machine]
    return [queue for queue in queues if queue.host == spelling] or queues


def taken_out(queues: Sequence[Queue]) -> list[str]:
    """The nodes that there is anything to resume on."""
    return sorted({queue.host for queue in queues if _TAKEN_OUT.intersection(queue.conditions)})


def describe(queues: Sequence[Queue]) -> dict[str, Any]:
    """The keys of a result that say whether the node takes jobs, and why not."""
    is_reported = any(queue.status is not Status.UNREPORTED for queue in queues)
    conditions = dict.fromkeys(condition.value for queue in queues for condition in queue.conditions)
    reasons = dict.fromkeys(queue.message for queue in queues if queue.message)
    return {"state": ", ".join(conditions) or ("up" if is_reported else None), "reason": "; ".join(reasons) or None}
