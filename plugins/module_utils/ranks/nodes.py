# SPDX-License-Identifier: GPL-3.0-or-later
"""The node table: each host's queue instances, taken together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ..hostlist import natural, short
from ..schedulers.base import Scheduler


def table(scheduler: Scheduler, hosts: Sequence[str], ranks: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    from ..schedulers.queue_state import Queue, Status
    from ..schedulers.readers import reader_for

    by_host: dict[str, list[Queue]] = {}
    for queue in reader_for(scheduler).queues():
        by_host.setdefault(short(queue.host), []).append(queue)
    running = Counter(row["host"] for row in ranks)
    # Each of Slurm's partitions shows the whole node, while each of Grid Engine's queues counts only its own jobs.
    in_use = max if scheduler.name == "slurm" else sum
    rows = []
    for host in sorted((host for host in hosts if short(host) in by_host), key=natural):
        queues = by_host[short(host)]
        reasons = ",".join(dict.fromkeys(condition.value for queue in queues for condition in queue.conditions))
        slots, used = (
            [number for number in column if number is not None] for column in zip(*((q.slots, q.used) for q in queues))
        )
        state = "up" if any(queue.status is Status.OPEN for queue in queues) else reasons or None
        rows.append(
            {
                "host": host,
                "state": state,
                "slots": max(slots, default=None),
                "in_use": in_use(used) if used else None,
                "ranks": running[host],
            }
        )
    return rows
