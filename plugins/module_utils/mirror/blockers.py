# SPDX-License-Identifier: GPL-3.0-or-later
"""The jobs that a waiting job is waiting for."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ..hostlist import short
from ..priority.model import Ranking
from ..schedulers.base import Job, State
from ..schedulers.reader import Lack
from ..text import count

_LISTED = 20
_NAMED = 3
_OPENINGS = {
    "running": "The nodes that it can use are running",
    "limit": "Its owner is running",
    "ahead": "Ahead of it for the same nodes:",
}


class Blocker(NamedTuple):
    job: str
    how: str  # dependency, running, limit or ahead
    owner: str | None = None
    slots: int | None = None
    until: float | None = None  # when its time limit runs out


def dependencies(job: Job) -> list[Blocker]:
    """The jobs that must get further first."""
    return [Blocker(other, "dependency") for other in dict.fromkeys([*job.after, *job.after_ok])]


def running(job: Job, lack: Lack, hosts: Collection[str], queue: Iterable[Job]) -> list[Blocker]:
    """The jobs on these hosts, or the owner's if a limit holds her back. The first to run out of time is first."""
    started = [other for other in queue if other.state in (State.RUNNING, State.SUSPENDED, State.ENDING)]
    if lack is Lack.ALLOWANCE:
        found = [other for other in started if other.owner == job.owner]
    else:
        wanted = set(map(short, hosts))
        found = [other for other in started if not wanted.isdisjoint(map(short, other.hosts))]
    blockers = [Blocker(other.id, lack.value, other.owner, other.slots or None, _deadline(other)) for other in found]
    return sorted(blockers, key=lambda blocker: blocker.until or math.inf)


def _deadline(job: Job) -> float | None:
    return job.started + job.time_limit if job.started and job.time_limit else None


def ahead(ranking: Ranking, row: int, queues: Collection[str]) -> list[Blocker]:
    """The waiting jobs before one row that want any of these queues. A model that names no queue counts them all."""
    labels = ranking.labels
    before = ranking.order[: ranking.order.index(row)]
    rivals = [other for other in before if not labels.queues[other] or labels.queues[other] in queues]
    return list(dict.fromkeys(Blocker(labels.ids[other], "ahead", labels.owners[other]) for other in rivals))


def listed(blockers: Sequence[Blocker]) -> list[dict[str, object]]:
    """The first of each kind, for the result."""
    kinds = dict.fromkeys(blocker.how for blocker in blockers)
    return [each._asdict() for how in kinds for each in [b for b in blockers if b.how == how][:_LISTED]]


def sentences(blockers: Sequence[Blocker]) -> list[str]:
    """One for each kind but dependencies, which the scheduler's own sentences name."""
    found = []
    for how, opening in _OPENINGS.items():
        if kind := [blocker for blocker in blockers if blocker.how == how]:
            more = f" and {len(kind) - _NAMED} more" if len(kind) > _NAMED else ""
            found.append(f"{opening} {', '.join(map(_described, kind[:_NAMED]))}{more}.")
    return found


def _described(blocker: Blocker) -> str:
    details = [blocker.owner or "?"]
    if blocker.slots:
        details.append(count(blocker.slots, "slot"))
    if blocker.until:
        details.append(f"until {time.strftime('%F %T', time.localtime(blocker.until))} at the latest")
    return f"job {blocker.job} ({', '.join(details)})"
