# SPDX-License-Identifier: GPL-3.0-or-later
"""Torque."""

from __future__ import annotations

from collections.abc import Sequence

from ..node.commands import Command
from . import pbs_family
from .base import Job
from .description import Description
from .dialect import Dialect, Files, Option, given
from .xml_reply import elements

_OUT_OF_TIME = -11
# With these, qstat leaves out the jobs of routing queues, or those that are over.
_FILTERS = ("PBS_QSTAT_",)


class Torque(pbs_family.PbsServer):
    name = "torque"

    def everything(self) -> list[Job]:
        return parse_listing(self.ask(Command(["qstat", "-x", "-t"], unset=_FILTERS)))

    def deletions(self, ids: Sequence[str], force: bool) -> list[Command]:
        return [Command(["qdel", *(["-p"] if force else []), *ids])]

    def hosts(self) -> list[str]:
        nodes = elements(self.ask(Command(["pbsnodes", "-x"])), "Node", ("Data",), "pbsnodes")
        return [node.findtext("name", "") for node in nodes]

    def dialect(self) -> Dialect:
        return Qsub(self)


def parse_listing(xml: str) -> list[Job]:
    """`qstat -x`, which prints nothing at all for an empty queue."""
    jobs = []
    for row in elements(xml, "Job", ("Data",)) if xml.strip() else ():
        fields = {child.tag: (child.text or "").strip() for child in row}
        fields["Resource_List.walltime"] = row.findtext("Resource_List/walltime", "")
        jobs.append(pbs_family.job("torque", fields, float, _OUT_OF_TIME))
    return jobs


class Qsub(pbs_family.Qsub):
    task_variable = "PBS_ARRAYID"
    array_option = r"-t"

    def options(self, job: Description, files: Files) -> list[Option]:
        conditions = [f"{kind}{'array' * ('[]' in text)}:{text}" for kind, text in pbs_family.conditions(self, job)]
        spans = [  # it knows no steps
            f"{span[0]}-{span[-1]}" if span.step == 1 and len(span) > 1 else ",".join(map(str, span))
            for span in (job.array.tasks if job.array else ())
        ]
        return [
            *pbs_family.common_options(job, files, "bea"),
            *pbs_family.node_options(self, job),
            *given(
                (job.exclusive, "-n"),
                (job.array, "-t", job.array and ",".join(spans) + job.array.throttle),
                (conditions, "-W", f"depend={','.join(conditions)}"),
            ),
        ]

    def command(self, job: Description, files: Files, script: str) -> Command:
        if job.interactive:
            return Command(["qsub", "-I", "-x", *self.arguments(job, files), files.path("sh")])
        return Command(["qsub", *job.scheduler_options, files.name("sh")])
