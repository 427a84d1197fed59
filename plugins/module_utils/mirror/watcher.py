# SPDX-License-Identifier: GPL-3.0-or-later
"""Poll a scheduler, and turn what has changed into events for the mirror and for whoever listens."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from ..errors import HostError, SchedulerError, UsageError
from ..schedulers.queue_state import Picture, Policy, assemble
from ..schedulers.reader import Reader
from . import events, lines
from .mirror import Mirror
from .saved import SavedPicture

INTERVAL = 3
POLICY_INTERVAL = 15
SHORTEST_INTERVAL = 0.1
# So many of the jobs that vanish in a wave are asked for by id.
_WITNESSES = 20


class Pace(NamedTuple):
    interval: float = INTERVAL
    policy_interval: float = POLICY_INTERVAL

    def checked(self) -> Pace:
        for name, value in self._asdict().items():
            if (
                isinstance(value, bool)
                or not isinstance(value, (int, float))
                or not SHORTEST_INTERVAL <= value <= 86400
            ):
                raise UsageError(f"{name} is {value!r}; it takes from {SHORTEST_INTERVAL} to 86400 seconds")
        return self


class Watcher:
    """Call `poll`, deliver its lines, call `commit`, and rest for `pause` seconds."""

    def __init__(
        self,
        reader: Reader,
        pace: Pace,
        warn: Callable[[str], object],
        saved: SavedPicture | None = None,
        existing: bool = False,
    ) -> None:
        """With nothing saved, the first look gives no events, unless `existing` asks for all that is there."""
        self.reader, self.pace, self.saved = reader, pace.checked(), saved
        self.picture = (saved and saved.load()) or (Picture() if existing else None)
        self.mirror = Mirror(self.picture or Picture())
        self.pause = pace.interval
        self._warn = warn
        self._policies: list[Policy] | None = None
        self._policies_due = -math.inf
        self._failing: set[str] = set()
        self._unsaved = True

    def poll(self) -> list[dict[str, Any]]:
        """Like `look`, but an outage is only a warning, and the next poll catches up."""
        began = time.monotonic()
        try:
            found = self.look()
            self._recovered("the queue")
        except (SchedulerError, HostError) as error:
            found = []
            self._failed("the queue", error)
        # A scheduler that is slow to answer gets at least as long again to itself.
        self.pause = max(self.pace.interval, time.monotonic() - began)
        return found

    def look(self) -> list[dict[str, Any]]:
        """The lines for all that has changed. If any query about jobs or queues fails, nothing has."""
        policies = self._current_policies()
        picture = assemble(self.reader.rows(), self.reader.queues(), policies)
        if self.picture is None:
            self.picture, self.mirror = picture, Mirror(picture)
            return []
        self._doubt_a_wave(self.picture, picture)
        picture = events.carry(self.picture, picture)
        scheduler = self.reader.scheduler
        stamp = {"time": round(scheduler.head.now(), 3), "scheduler": scheduler.name, "version": lines.VERSION}
        described = (lines.apply_and_describe(self.mirror, event) for event in events.changes(self.picture, picture))
        found = [{**line, **stamp} for line in described if line]
        self.picture = picture
        self._unsaved |= bool(found)
        return found

    def commit(self) -> None:
        """The lines have been delivered, so a later watcher must not repeat them."""
        if self.saved and self.picture and self._unsaved:
            self.saved.save(self.picture)
            self._unsaved = False

    def _current_policies(self) -> list[Policy]:
        if self._policies is None or time.monotonic() >= self._policies_due:
            try:
                self._policies = self.reader.policies()
                self._recovered("the policies")
            except SchedulerError as error:
                if self._policies is None:
                    raise
                self._failed("the policies", error)  # an accounting database that is down must not hide jobs' ends
            self._policies_due = time.monotonic() + self.pace.policy_interval
        return self._policies

    def _doubt_a_wave(self, before: Picture, after: Picture) -> None:
        """A listing can be short and yet look whole. When most jobs vanish at once, ask for some in another way."""
        accounted = {entry.id for entry, _ in after.finished.values()}
        vanished = [number for number in before.jobs if number not in after.jobs and number not in accounted]
        if 2 * len(vanished) > len(before.jobs):
            scheduler = self.reader.scheduler
            witnesses = [scheduler.parse_id(number) for number in vanished[-_WITNESSES:]]
            for job in scheduler.jobs(witnesses):
                if job.alive and any(witness.covers(job) for witness in witnesses):
                    raise SchedulerError(f"the listing left out job {job.id}, which {scheduler.name} still knows")

    def _failed(self, what: str, error: Exception) -> None:
        if what not in self._failing:
            self._failing.add(what)
            self._warn(f"{what} cannot be read: {error}. Still trying; changes will be reported late.")

    def _recovered(self, what: str) -> None:
        if what in self._failing:
            self._failing.remove(what)
            self._warn(f"{what} can be read again.")
