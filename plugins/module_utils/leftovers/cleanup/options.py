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
    login_hosts: Sequence[str] = ()  # besides the head and those in the site's settings

    def check(self) -> None:
        """Raise UsageError for a call that makes no sense, or that may not mean what it says."""
        self._check_jobs()
        if self.hosts is not None and not self.hosts:  # to look nowhere would be to find no leftovers
            raise UsageError("the list of hosts is empty. Leave it out to look wherever the job ran")
        if self.force and self.leftovers_only:
            raise UsageError("force removes the job from the queue, which a cleanup of leftovers only never does")
        if min(self.grace, self.wait) < 0:
            raise UsageError("the grace and the wait cannot be negative")
        check_time("grace", self.grace)
        if self.unattended and not self.leftovers_only:
            raise UsageError("only a person may delete a job, so an unattended cleanup must be of leftovers only")

    def _check_jobs(self) -> None:
        if self.all_jobs:
            if self.jobs:
                raise UsageError("name the jobs, or ask for all of an owner's, but not both")
            if not self.owner:
                raise UsageError("to clean all of a user's jobs, name that user as the owner")
        elif self.jobs is None and self.owner:
            raise UsageError(f"no job was named. To clean all of {self.owner}'s jobs, add --all or all_jobs=true.")
        elif self.jobs is None:
            raise UsageError("name a job")
        elif not self.jobs:
            raise UsageError("the job id is empty")
