# SPDX-License-Identifier: GPL-3.0-or-later
"""PBS Pro and OpenPBS."""

from __future__ import annotations

import calendar
import re
import time
from collections.abc import Iterator, Sequence

from ..errors import SchedulerError
from ..node.commands import Command
from . import pbs_family
from .base import Job, Selector
from .description import Description
from .dialect import Dialect, Files, Option, given
from .unfiltered import select

_OUT_OF_TIME = -29


class Pbs(pbs_family.PbsServer):
    name = "pbs"

    def everything(self) -> list[Job]:
        return self._listing()

    def history(self, selectors: Sequence[Selector]) -> list[Job]:
        return select(self._listing("-x", *(selector.id for selector in selectors)), selectors)

    def _listing(self, *more: str) -> list[Job]:
        # Not JSON: qstat writes it wrongly for some values of a job's variables, which any user can set.
        return parse_listing(self.ask(Command(["qstat", "-f", "-t", *more], {"TZ": "UTC", "LC_ALL": "C"})))

    def deletions(self, ids: Sequence[str], force: bool) -> list[Command]:
        return [Command(["qdel", *(["-W", "force"] if force else []), *ids])]

    def hosts(self) -> list[str]:
        # A host may be several vnodes, and each names it.
        nodes = self.ask(Command(["pbsnodes", "-av"]))
        return list(dict.fromkeys(re.findall(r"^\s+resources_available\.host = (\S+)", nodes, re.MULTILINE)))

    def dialect(self) -> Dialect:
        return Qsub(self)


def parse_listing(text: str) -> list[Job]:
    """`qstat -f`. An array's own row is left out where its tasks have theirs."""
    jobs = [pbs_family.job("pbs", fields, epoch, _OUT_OF_TIME) for fields in records(text)]
    arrays = {job.number for job in jobs if job.tasks}
    return [job for job in jobs if job.tasks or job.number not in arrays]


def records(text: str) -> Iterator[dict[str, str]]:
    before, *records = re.split(r"^Job Id: ", text, flags=re.MULTILINE)
    if before.strip():
        raise SchedulerError("qstat's reply is not a full listing")
    for record in records:
        unfolded = record.replace("\n\t", "")
        # A value may hold lines that look like attributes. The real ones come first.
        pairs = reversed(re.findall(r"^    ([\w.]+) = (.*)$", unfolded, re.MULTILINE))
        yield {**dict(pairs), "Job_Id": unfolded.partition("\n")[0].strip()}


def epoch(text: str) -> float:
    return float(text if text.isdigit() else calendar.timegm(time.strptime(text)))


class Qsub(pbs_family.Qsub):
    task_variable = "PBS_ARRAY_INDEX"
    array_option = r"-J"

    def options(self, job: Description, files: Files) -> list[Option]:
        tasks = self.single_range(job.array) if job.array else None
        conditions = [f"{kind}:{text}" for kind, text in pbs_family.conditions(self, job)]
        place = ["scatter"] * (job.nodes > 1) + ["exclhost"] * job.exclusive
        return pbs_family.common_options(job, files, "bea") + given(
            (True, "-l", f"select={self._chunks(job)}"),
            (place, "-l", f"place={':'.join(place)}"),
            (tasks, "-J", tasks and job.array and f"{tasks[0]}-{tasks[-1]}:{tasks.step}{job.array.throttle}"),
            (tasks, "-r", "y"),  # an array has to be rerunnable
            (conditions, "-W", f"depend={','.join(conditions)}"),
        )

    def _chunks(self, job: Description) -> str:
        """One chunk for each node, or for each process if the placement is free."""
        if job.memory or job.gpus:
            self.density(job, "memory" if job.memory else "GPUs")
        size = job.density or 1
        memory = job.memory or job.memory_per_process * size
        parts = (job.nodes or job.processes, job.constraint, f"ncpus={size}", f"mpiprocs={size}")
        more = (memory and f"mem={memory}mb", job.gpus and f"ngpus={job.gpus}")
        return ":".join(str(part) for part in (*parts, *more) if part)

    def command(self, job: Description, files: Files, script: str) -> Command:
        if job.interactive:
            return pbs_family.shell_only(self, "qsub", job, files)
        return Command(["qsub", *job.scheduler_options, files.name("sh")])
