# SPDX-License-Identifier: GPL-3.0-or-later
"""What a cleanup has been asked to do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...errors import UsageError
from ...hosts.transports.base import check_time
from ..brakes import Brakes, no_brakes

GRACE = 5
WAIT_TIMEOUT = 120


class CleanupOptions(NamedTuple):
    jobs: Sequence[str] | None  # None if no job was named
    owner: str | None = None
    all_jobs: bool = False  # all of the owner's
    leftovers_only: bool = False
    dry_run: bool = False
    force: bool = False
    wait: float = 0  # seconds to wait for the jobs to leave the queue
    grace: float = GRACE
    hosts: Sequence[str] | None = None  # look here, wherever the job ran, and where a requeued job now runs
    unattended: bool = False  # no person asked, so the site's brakes apply
    brakes: Callable[[str], Brakes] = no_brakes  # by host, for an unattended cleanup

    def check(self) -> None:
        if self.force and self.leftovers_only:
            raise UsageError("force removes the job from the queue, which a cleanup of leftovers only never does")
        if min(self.grace, self.wait) < 0:
            raise UsageError("the grace and the wait cannot be negative")
        check_time("grace", self.grace)
        if self.jobs is not None and not self.jobs:
            raise UsageError("the job id is empty")
        if self.hosts is not None and not self.leftovers_only:
            raise UsageError("a deleted job is cleaned on all of its hosts; hosts can be named only for leftovers")
        if self.jobs is None and not self.owner:
            raise UsageError("name a job, or an owner to clean all of that user's jobs")
        if self.unattended and not self.leftovers_only:
            raise UsageError("only a person may delete a job, so an unattended cleanup must be of leftovers only")
