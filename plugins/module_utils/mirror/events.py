# SPDX-License-Identifier: GPL-3.0-or-later
"""The events that lead from one picture to the next. Pure functions."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar, Union

from ..schedulers.base import State
from ..schedulers.queue_state import Entry, Picture, Placement, Policy, Queue, Wait


class Change(enum.Enum):
    ADDED = "added"
    MODIFIED = "modified"
    STARTED = "started"
    ENDED = "ended"
    DELETED = "deleted"
    # Priorities, loads and usage move at every poll. The mirror follows them, and no one is told.
    REFRESHED = "refreshed"


class JobEvent(NamedTuple):
    change: Change
    entry: Entry
    placement: Placement | None = None  # that of an ending carries the final usage
    changed: tuple[str, ...] = ()
    requeued: bool = False  # the run is over, and the job is not
    hosts_known: bool = True  # False for the end of a job that may have run, unseen, between two polls

    @property
    def of_task(self) -> bool:
        return self.entry.array and self.placement is not None


class ClusterEvent(NamedTuple):
    change: Change
    subject: Queue | Policy
    changed: tuple[str, ...] = ()


Event = Union[JobEvent, ClusterEvent]
_Subject = TypeVar("_Subject", Queue, Policy)


def carry(before: Picture, after: Picture) -> Picture:
    """Keep what the scheduler has stopped showing."""
    jobs, runs = dict(after.jobs), dict(after.runs)
    for number, old in before.jobs.items():
        if old.begun and (new := jobs.get(number)) and not new.begun and new.owner == old.owner:
            jobs[number] = new._replace(begun=True)
    for key, run in after.runs.items():
        # Slurm drops each node from a completing job as that node finishes.
        if run.state is State.ENDING and (earlier := before.runs.get(key)) and _is_same_run(earlier, run):
            runs[key] = run._replace(hosts=_all_hosts(earlier, run), started=earlier.started)
    return after._replace(jobs=jobs, runs=runs)


def changes(before: Picture, after: Picture) -> Iterator[Event]:
    """Policies come first, so that each job's event finds its category as it is now."""
    yield from _cluster_changes(before.policies, after.policies)
    yield from _cluster_changes(before.queues, after.queues)

    stories: dict[str, _Story] = {}

    def story(number: str) -> _Story:
        return stories.get(number) or stories.setdefault(number, _Story())

    for key, old in before.runs.items():
        if after.runs.get(key) != old:
            story(old.job).earlier[key] = old
    for key, run in after.runs.items():
        if before.runs.get(key) != run:
            story(run.job).live[key] = run
    for key, (entry, final) in after.finished.items():
        _, reported = before.finished.get(key, (None, None))
        if final and not (reported and reported.started == final.started):
            story(entry.id).finished[key] = final
            story(entry.id).last_seen = entry
    for number in before.jobs.keys() - after.jobs.keys():
        story(number)
    for number, entry in after.jobs.items():
        if before.jobs.get(number) != entry:
            story(number)
    for number in sorted(stories, key=lambda number: (len(number), number)):
        was, now = before.jobs.get(number), after.jobs.get(number)
        if was and now and was.owner != now.owner:  # the id has come round again
            yield from _reuse(was, now, before, after)
        else:
            yield from stories[number].tell(was, now)


class _Story:
    """The runs of one job that differ between two pictures."""

    def __init__(self) -> None:
        self.earlier: dict[str, Placement] = {}
        self.live: dict[str, Placement] = {}
        self.finished: dict[str, Placement] = {}
        self.last_seen: Entry | None = None

    def tell(self, was: Entry | None, now: Entry | None) -> Iterator[JobEvent]:
        entry = now or was or self.last_seen
        if not entry:
            return
        going_on = {
            key for key, run in self.live.items() if key in self.earlier and _is_same_run(self.earlier[key], run)
        }
        over, brief = self._endings(going_on)
        new = [run for key, run in self.live.items() if key not in going_on]

        if was is None:
            yield JobEvent(Change.ADDED, entry)
        elif now and now != was:
            changed = _modifications(was, now, len(brief) + len(new))
            yield JobEvent(Change.MODIFIED if changed else Change.REFRESHED, now, changed=changed)
        if entry.array and (brief or new) and not (was and was.begun):
            yield JobEvent(Change.STARTED, entry)
        for run in over:
            yield JobEvent(Change.ENDED, entry, run, requeued=self._returns(run, now) or run.id in brief)
        for run in brief.values():
            yield JobEvent(Change.STARTED, entry, run)
            yield JobEvent(Change.ENDED, entry, run, requeued=self._returns(run, now))
        for run in new:
            yield JobEvent(Change.STARTED, entry, run)
        for key in sorted(going_on):
            run = self.live[key]
            changed = _differences(self.earlier[key], run, ("state", "hosts"))
            yield JobEvent(Change.MODIFIED if changed else Change.REFRESHED, entry, run, changed)
        if now is None and (entry.array or not (over or brief)):
            placed = bool(self.finished) and all(run.hosts is not None for run in self.finished.values())
            yield JobEvent(Change.ENDED, entry, hosts_known=placed)

    def _endings(self, going_on: set[str]) -> tuple[list[Placement], dict[str, Placement]]:
        """The runs that we saw and that are over, and those that came and went between the pictures."""
        brief = {key: run for key, run in self.finished.items() if run.hosts}
        over = []
        for key, run in self.earlier.items():
            if key not in going_on:
                final = brief.pop(key) if key in brief and _is_same_run(run, brief[key]) else run
                over.append(final._replace(state=State.ENDED, hosts=_all_hosts(run, final)))
        return over, brief

    def _returns(self, run: Placement, now: Entry | None) -> bool:
        if now is None or not now.array:
            return now is not None
        return run.id in self.live or any(run.task in tasks for wait in now.waiting for tasks in wait.tasks)


def _reuse(was: Entry, now: Entry, before: Picture, after: Picture) -> Iterator[JobEvent]:
    old, new = _Story(), _Story()
    old.earlier = {key: run for key, run in before.runs.items() if run.job == was.id}
    new.live = {key: run for key, run in after.runs.items() if run.job == now.id}
    yield from old.tell(was, None)
    yield from new.tell(None, now)


def _is_same_run(old: Placement, new: Placement) -> bool:
    # A start time moves while nodes boot, and Slurm counts a restart while the old run is still completing.
    if new.restarts and new.started not in (None, old.started):
        return False
    return new.restarts == old.restarts or new.state is State.ENDING


def _all_hosts(old: Placement, new: Placement) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*(old.hosts or ()), *(new.hosts or ())]))


def _modifications(was: Entry, now: Entry, starts: int) -> tuple[str, ...]:
    changed = _differences(was, now, ("name", "project", "nice"))
    # From its start a job shows what it was given in place of what it asked for, and no one has modified it.
    if bool(was.waiting) == bool(now.waiting):
        changed += _differences(was, now, ("request", "after"))
    if was.waiting and now.waiting and {w.state for w in was.waiting} != {w.state for w in now.waiting}:
        changed += ("state",)
    if now.array and _size(now.waiting) < _size(was.waiting) - starts:
        changed += ("tasks",)
    return changed


def _size(waiting: Sequence[Wait]) -> int:
    return sum(wait.size for wait in waiting)


def _cluster_changes(before: Mapping[str, _Subject], after: Mapping[str, _Subject]) -> Iterator[ClusterEvent]:
    for key, new in after.items():
        old = before.get(key)
        if old is None:
            yield ClusterEvent(Change.ADDED, new)
        elif old != new:
            changed = _alterations(old, new)
            yield ClusterEvent(Change.MODIFIED if changed else Change.REFRESHED, new, changed)
    yield from (ClusterEvent(Change.DELETED, old) for key, old in before.items() if key not in after)


def _alterations(old: Queue | Policy, new: Queue | Policy) -> tuple[str, ...]:
    if isinstance(old, Queue) or isinstance(new, Queue):
        return ("reasons",) * bool(_differences(old, new, ("conditions",))) + _differences(old, new, ("slots",))
    names = dict.fromkeys([*old.values, *new.values])
    return (
        *(name for name in names if old.values.get(name) != new.values.get(name)),
        *_differences(old, new, ("used",)),
    )


def _differences(old: object, new: object, fields: Sequence[str]) -> tuple[str, ...]:
    return tuple(field for field in fields if getattr(old, field) != getattr(new, field))
