# SPDX-License-Identifier: GPL-3.0-or-later
"""Job history: which run held which hosts, from when to when, and whose it was."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .runs import Run
from .subjects import Subject

# Schedulers give times in whole seconds, rounded down, and a survey's times are late by as long as its reply took.
END_SLACK = 2.0
_START_SLACK = 0.05


class HeldRun(NamedTuple):
    """One run of a job, alive or over. Times are by the head's clock."""

    run: Run
    number: str  # the id of the whole job or array
    label: str  # its id as people write it
    uid: int
    hosts: tuple[str, ...]
    started: float
    held_until: float = math.inf  # it is known to have held its hosts until then
    over_by: float = math.inf  # it is known to have been over by then; infinite while it may be alive
    has_unnamed_hosts: bool = False  # Grid Engine's accounts name only the first host of a loose parallel job
    is_completing: bool = False

    @property
    def is_over(self) -> bool:
        return self.over_by < math.inf

    def was_going_on(self, when: float) -> bool:
        """Whether it is known to have held its hosts at that time."""
        return self.started - _START_SLACK <= when <= self.held_until + END_SLACK

    def held(self, host: str, source: str, when: float, components: Sequence[HeldRun] = ()) -> bool:
        """Whether it held the host that an ssh came from, while it or another component of its job held `host`."""
        if not (self.was_going_on(when) and source in self.hosts):
            return False
        siblings = [each for each in components if each.number == self.number and each.was_going_on(when)]
        return self.has_unnamed_hosts or any(host in each.hosts for each in (self, *siblings))


class History(NamedTuple):
    """All that is needed to say whose a process is by where and when it was born."""

    scheduler: str
    runs: Sequence[HeldRun] = ()
    compute_hosts: Mapping[str, str] = {}  # by address: those that we could look at, but for login hosts
    wrong_clocks: frozenset[str] = frozenset()  # hosts whose clocks disagree with the head's
    selected: frozenset[Run] = frozenset()  # the runs that a cleanup is deleting, or was asked to clean
    ending: Subject | None = None  # the run whose epilog this is. It held the host until now.
