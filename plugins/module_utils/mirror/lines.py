# SPDX-License-Identifier: GPL-3.0-or-later
"""Events as `jobwarden watch` prints them."""

from __future__ import annotations

from typing import Any

from ..schedulers.base import State
from ..schedulers.queue_state import Queue
from . import queues
from .events import Change, ClusterEvent, Event, JobEvent
from .mirror import Mirror

VERSION = 1


def apply_and_describe(mirror: Mirror, event: Event) -> dict[str, Any] | None:
    """None for an event that no one is told of."""
    rebuilt = mirror.apply(event)
    if event.change is Change.REFRESHED and not rebuilt:
        return None
    subject, fields = _of_job(event, mirror) if isinstance(event, JobEvent) else _of_cluster(event, rebuilt)
    change = Change.MODIFIED if event.change is Change.REFRESHED else event.change
    changed = {"changed": list(event.changed)} if change is Change.MODIFIED else {}
    return {"event": f"{subject}_{change.value}", **fields, **changed}


def _of_job(event: JobEvent, mirror: Mirror) -> tuple[str, dict[str, Any]]:
    entry, placement, ended = event.entry, event.placement, event.change is Change.ENDED
    fields: dict[str, Any] = {
        "job": entry.id,
        "name": entry.name,
        "owner": entry.owner,
        "array": entry.array,
        "state": _state(event).value,
        "category": mirror.category(entry).id,
        "request": " ".join(entry.request),
        "priority": entry.priority,
        "hosts": list(placement.hosts or ()) if placement else [],
    }
    if placement:
        fields.update(run=placement.run, raw_id=placement.raw_id or placement.run)
        fields.update(task=placement.task, started=placement.started, restarts=placement.restarts)
    if ended:
        usage = dict(placement.usage) if placement else {}
        fields.update(requeued=event.requeued, hosts_known=event.hosts_known, usage=usage)
    return "task" if event.of_task else "job", fields


def _state(event: JobEvent) -> State:
    entry, placement = event.entry, event.placement
    if event.change is Change.ENDED:
        return State.ENDED
    if placement and placement.state is not State.ENDED:
        return placement.state
    if entry.waiting and event.change is not Change.STARTED:
        return entry.waiting[0].state
    return State.RUNNING if entry.begun or event.change is Change.STARTED else State.ENDED


def _of_cluster(event: ClusterEvent, rebuilt: bool) -> tuple[str, dict[str, Any]]:
    subject = event.subject
    if isinstance(subject, Queue):
        return "queue", {"job": None, **queues.describe(subject)}
    shown = event.changed if event.change is Change.MODIFIED else subject.values
    values = {name: subject.values.get(name) for name in shown if name != "used"}
    fields = {
        "job": None,
        "name": subject.name,
        "settings": values,
        "used": subject.used,
        "categories_rebuilt": rebuilt,
    }
    return subject.kind.value, fields
