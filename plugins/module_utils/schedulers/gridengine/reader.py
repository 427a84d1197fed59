# SPDX-License-Identifier: GPL-3.0-or-later
"""Grid Engine for the mirror."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...errors import SchedulerError
from ...node.commands import Command
from ..base import Job
from ..queue_state import Kind, Policy, Queue, Row
from ..reader import Diagnosis, Reader
from . import GridEngine, diagnosis, instances, qstat, requests
from .policies import Policies

_IDS_PER_COMMAND = 2000


class GridEngineReader(Reader):
    def __init__(self, engine: GridEngine) -> None:
        super().__init__(engine)
        self.engine = engine
        self._policies = Policies(engine)
        self._lists_finished = False  # qstat has taken -s z, so a later failure is a real one
        self._needs_details = False
        self._details: dict[str, tuple[str, tuple[str, ...]]] = {}

    def policies(self) -> list[Policy]:
        policies = self._policies.read()
        lists = [policy for policy in policies if policy.kind is Kind.ACCESS_LIST and policy.used]
        by_group = any(member.startswith("@") for policy in lists for member in policy.members)
        self._needs_details = by_group or self._policies.has_reservations
        return policies

    def rows(self) -> list[Row]:
        rows = list(requests.parse(self._listing(), self._policies.types))
        return self._with_details(rows) if self._needs_details else rows

    def _listing(self) -> str:
        try:
            xml = self.engine.ask(self.engine.listing(*requests.OPTIONS))
        except SchedulerError:
            if self._lists_finished:
                raise
            return self.engine.ask(self.engine.listing(*requests.OPTIONS_WITHOUT_FINISHED))
        self._lists_finished = True
        return xml

    def _with_details(self, rows: Sequence[Row]) -> list[Row]:
        """Only `qstat -j` has a job's group and reservation. It is dear, so each job is asked about once."""
        numbers = dict.fromkeys(row.entry.id for row in rows)
        details = {number: self._details.get(number, ("", ())) for number in numbers}
        new = [number for number in numbers if number not in self._details]
        for start in range(0, len(new), _IDS_PER_COMMAND):
            command = Command(["qstat", "-xml", "-j", ",".join(new[start : start + _IDS_PER_COMMAND])])
            xml = qstat.details_reply(command, self.engine.head.run(command))
            for section in qstat.elements(xml, "djob_info", diagnosis.DETAIL_ROOTS):
                for job in qstat.jobs_in(section):
                    reservation = job.findtext("JB_ar", "0")
                    options = () if reservation == "0" else (f"-ar {reservation}",)
                    details[job.findtext("JB_job_number", "")] = job.findtext("JB_group", ""), options
        self._details = details
        return [
            Row(entry._replace(group=details[entry.id][0], request=details[entry.id][1] + entry.request), placement)
            for entry, placement in rows
        ]

    def queues(self) -> list[Queue]:
        # A user who cannot exist leaves the jobs out, and the slots that they use in.
        return instances.parse(self.engine.ask(self.engine.listing(*instances.OPTIONS, users="jobwarden.nobody")))

    def reasons(self, groups: Sequence[Sequence[str]]) -> Mapping[str, str]:
        return diagnosis.reasons(self.engine, groups)

    def diagnose(self, job: Job) -> Diagnosis:
        return diagnosis.diagnose(self.engine, job)

    def monitor(self, job: Job) -> list[str]:
        return diagnosis.monitor(self.engine, job)
