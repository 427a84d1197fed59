# SPDX-License-Identifier: GPL-3.0-or-later
"""The mirror: a picture and its categories, changed only by events. It asks nothing and prints nothing."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Set

from ..schedulers.category_rules import Category, Distinctions, bearing
from ..schedulers.queue_state import Entry, Picture, Queue
from .events import Change, ClusterEvent, Event, JobEvent

# Jobs come in floods of one kind, so few kinds are in use at once. The limit keeps memory flat.
_KINDS_REMEMBERED = 4096


class Mirror:
    def __init__(self, picture: Picture) -> None:
        self.jobs = dict(picture.jobs)
        self.runs = dict(picture.runs)
        self.queues = dict(picture.queues)
        self.policies = dict(picture.policies)
        self._index: _Index | None = None  # built when it is next needed, so a burst of policy events costs one

    @property
    def categories(self) -> Mapping[Category, Set[str]]:
        """The ids of each category's jobs."""
        return self._current().members

    def category(self, entry: Entry) -> Category:
        return self._current().category(entry)

    def apply(self, event: Event) -> bool:
        """Return whether the categories have to be rebuilt. Any other event costs the same however long the queue."""
        if isinstance(event, JobEvent):
            self._apply_to_job(event)
            return False
        return self._apply_to_cluster(event)

    def _apply_to_job(self, event: JobEvent) -> None:
        entry, placement, ended = event.entry, event.placement, event.change is Change.ENDED
        index = self._current()
        if placement and ended:
            self.runs.pop(placement.id, None)
        elif placement:
            self.runs[placement.id] = placement
        if entry.id in self.jobs:
            index.remove(self.jobs[entry.id])
        if ended and not event.requeued and not event.of_task:
            self.jobs.pop(entry.id, None)
        else:
            self.jobs[entry.id] = entry
            index.add(entry)

    def _apply_to_cluster(self, event: ClusterEvent) -> bool:
        subject, deleted = event.subject, event.change is Change.DELETED
        if isinstance(subject, Queue):
            if deleted:
                self.queues.pop(subject.name, None)
            else:
                self.queues[subject.name] = subject
            return False
        old = self.policies.pop(subject.key, None)
        if not deleted:
            self.policies[subject.key] = subject
        if bearing(old) == bearing(self.policies.get(subject.key)):
            return False
        self._index = None
        return True

    def _current(self) -> _Index:
        if self._index is None:
            self._index = _Index(Distinctions(self.policies.values()), self.jobs.values())
        return self._index


class _Index:
    """Jobs by category, under one set of policies."""

    def __init__(self, distinctions: Distinctions, entries: Iterable[Entry]) -> None:
        self._category = functools.lru_cache(_KINDS_REMEMBERED)(distinctions.category)
        self.members: dict[Category, set[str]] = {}
        for entry in entries:
            self.add(entry)

    def category(self, entry: Entry) -> Category:
        return self._category(entry.request, entry.owner, entry.group, entry.project)

    def add(self, entry: Entry) -> None:
        self.members.setdefault(self.category(entry), set()).add(entry.id)

    def remove(self, entry: Entry) -> None:
        category = self.category(entry)
        members = self.members[category]
        members.remove(entry.id)
        if not members:
            del self.members[category]
