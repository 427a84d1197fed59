# SPDX-License-Identifier: GPL-3.0-or-later
"""Slurm for the mirror."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..base import Job
from ..queue_state import Policy, Queue, Row
from ..reader import Diagnosis, Reader
from . import Slurm, diagnosis, nodes, policies, requests, squeue, versions


class SlurmReader(Reader):
    def __init__(self, slurm: Slurm) -> None:
        super().__init__(slurm)
        self.slurm = slurm
        self._excluded: dict[str, str] = {}

    def policies(self) -> list[Policy]:
        self._excluded = {}  # so that a change to them is seen as soon as one to a policy
        return policies.read(self.slurm)

    def rows(self) -> list[Row]:
        is_new = versions.has(versions.EXCLUSIVE_FIELD, self.slurm.config)
        listing = squeue.Listing(requests.FIELDS_WITH_EXCLUSIVE if is_new else requests.FIELDS)
        return self._with_exclusions(list(requests.rows(listing.rows(self.slurm.ask(listing.command("--states=all"))))))

    def _with_exclusions(self, rows: Sequence[Row]) -> list[Row]:
        """Only squeue's short formats have the nodes that a job excludes, so they cost a query of their own."""
        if any(entry.id not in self._excluded for entry, _ in rows):
            command = squeue.command("squeue", "--all", "--local", "--noheader", "--states=all", "--format=%i %x")
            found = dict(re.findall(r"^([\d+]+)\S* (\S+)$", self.slurm.ask(command), re.MULTILINE))
            self._excluded = {entry.id: found.get(entry.id, "") for entry, _ in rows}
        return [
            Row(row.entry._replace(request=(*row.entry.request, f"exclude={hosts}")), row.placement)
            if (hosts := self._excluded[row.entry.id])
            else row
            for row in rows
        ]

    def queues(self) -> list[Queue]:
        listing = nodes.Listing()
        return listing.queues(self.slurm.ask(listing.command()))

    def diagnose(self, job: Job) -> Diagnosis:
        return diagnosis.diagnose(self.slurm, job)
