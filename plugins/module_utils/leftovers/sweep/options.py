# SPDX-License-Identifier: GPL-3.0-or-later
"""What a sweep has been asked to do."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ...errors import UsageError
from ...hosts.transports.base import check_time
from ..brakes import Brakes
from ..cleanup.options import GRACE

MIN_AGE = 60
MAX_JOBS = 25
MAX_UNREACHABLE = 0  # per cent


class SweepOptions(NamedTuple):
    brakes: Callable[[str], Brakes]  # by the scheduler's name for a host
    hosts: Sequence[str] | None = None  # None for all of the scheduler's
    are_hosts_named: bool = False  # by a person, so one that the scheduler does not have is a mistake
    owner: str | None = None
    dry_run: bool = False
    max_jobs: int = MAX_JOBS
    max_unreachable: float = MAX_UNREACHABLE
    grace: float = GRACE
    drain: bool = False
    trust_unproven: bool = False
    readable: Sequence[str] = ()  # more hosts, such as login nodes, that may be read to look for a launcher
    login_hosts: Sequence[str] = ()  # besides the head and those in the site's settings
    not_covered: Mapping[str, str] = {}  # hosts that are in scope and may not be called, each with the reason
    sliced: bool = False  # the hosts are one slice of an inventory, which may rightly have none of the scheduler's
    fail_on_orphans: bool = False  # fail if orphans were only reported, or jobs are stuck

    def check(self) -> None:
        """Raise UsageError for a call that makes no sense."""
        if self.owner is not None and not self.owner.strip():  # as from a shell variable that is not set
            raise UsageError("the owner is empty. Leave it out to sweep every user's processes")
        if min(self.max_jobs, self.max_unreachable, self.grace) < 0:
            raise UsageError("max_jobs, max_unreachable and grace cannot be negative")
        check_time("grace", self.grace)
