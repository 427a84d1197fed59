# SPDX-License-Identifier: GPL-3.0-or-later
"""The report on queues."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .. import hostlist
from ..errors import UsageError
from ..schedulers.base import Scheduler
from ..schedulers.category_rules import matches
from ..schedulers.queue_state import Queue, Status
from ..schedulers.readers import reader_for
from ..text import count, table

VERSION = 1


def report(scheduler: Scheduler, patterns: Sequence[str] = ()) -> dict[str, Any]:
    queues = reader_for(scheduler).queues()
    for pattern in patterns:
        if not chosen(queues, [pattern]):
            raise UsageError(f"no queue, host or queue@host of {scheduler.name} matches {pattern!r}")
    queues = sorted(chosen(queues, patterns), key=lambda queue: (queue.queue, hostlist.natural(queue.host)))
    return {
        "version": VERSION,
        "changed": False,
        "scheduler": scheduler.name,
        "queues": list(map(describe, queues)),
        "counts": {status.value: sum(queue.status is status for queue in queues) for status in Status},
    }


def chosen(queues: Iterable[Queue], patterns: Sequence[str]) -> list[Queue]:
    return [queue for queue in queues if not patterns or matches((queue.name, queue.queue, queue.host), patterns)]


def describe(queue: Queue) -> dict[str, Any]:
    status = queue.status
    free = None if queue.slots is None or queue.used is None else max(0, queue.slots - queue.used)
    return {
        "name": queue.name,
        "queue": queue.queue or None,
        "host": queue.host,
        "status": status.value,
        "usable": None if status is Status.UNREPORTED else status is Status.OPEN,
        "reasons": [condition.value for condition in queue.conditions],
        "message": queue.message or None,
        "native_state": queue.native_state,
        "slots": queue.slots,
        "used": queue.used,
        "free": free if status is Status.OPEN else free and 0,
        "load": queue.load,
    }


def lines(result: Mapping[str, Any]) -> list[str]:
    if not result["queues"]:
        return ["No queues."]
    rows = (
        (
            queue["name"],
            *("-" if queue[name] is None else queue[name] for name in ("used", "slots")),
            "-" if queue["load"] is None else f"{queue['load']:.2f}",
            "full" if queue["usable"] and queue["free"] == 0 else queue["status"],
            ": ".join(filter(None, [", ".join(queue["reasons"]), queue["message"]])),
        )
        for queue in result["queues"]
    )
    words = {"calendar": "closed only by a calendar", "unreported": f"whose state {result['scheduler']} does not list"}
    totals = ", ".join(f"{number} {words.get(status, status)}" for status, number in result["counts"].items() if number)
    listing = table(("QUEUE", "USED", "SLOTS", "LOAD", "STATUS", "WHY"), rows, right=("USED", "SLOTS", "LOAD"))
    return [*listing, "", f"{count(len(result['queues']), 'queue instance')}: {totals}."]
