# SPDX-License-Identifier: GPL-3.0-or-later
"""Submitting to Grid Engine, where placement, GPUs and exclusive use are whatever the site has defined."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from ...errors import UsageError
from ...node.commands import Command
from ..base import Scheduler
from ..description import Description
from ..dialect import Dialect, Files, Option, given, mail_letters
from ..units import clock

# Every MPI that sees a Grid Engine job tries qrsh -inherit, which a loose parallel environment turns away.
_OVER_SSH = {
    "OMPI_MCA_plm_rsh_disable_qrsh": "1",
    "PRTE_MCA_plm_ssh_disable_qrsh": "1",
    "HYDRA_LAUNCHER": "ssh",
    "I_MPI_HYDRA_BOOTSTRAP": "ssh",
}


class Environment(NamedTuple):
    """A parallel environment."""

    name: str
    rule: str  # a number of slots on each host, $pe_slots, $fill_up or $round_robin
    tight: bool

    def places(self, job: Description) -> bool:
        if not job.per_node:
            return not self.rule.isdigit() or job.processes % int(self.rule) == 0
        if self.rule == "$pe_slots":
            return job.per_node == job.processes
        return self.rule == str(job.per_node) and job.processes % job.per_node == 0


class Resource(NamedTuple):
    name: str
    relation: str
    consumable: str  # YES counts for each slot, HOST for each host, JOB once


class Qsub(Dialect):
    prefix = "#$"
    reply = r'Your job(?:-array)? (?P<id>\d+)(?:\.[\d:-]+)? \(".*"\) has been submitted\.?'
    bare_reply = r"(?P<id>\d+)(?:\.\d+-\d+:\d+)?"
    job_variable = "JOB_ID"
    task_variable = "SGE_TASK_ID"
    array_option = r"-t$"
    lacks = frozenset({"after_ok", "allocate"})
    plain = r"[\w.:=@+*|-]*"
    packs = False
    # It starts bash as a login shell, whose profile resets PATH, and some versions filter the library path out of -V.
    loses = ("PATH", "LD_LIBRARY_PATH")
    reserved: ClassVar = {99: "Grid Engine would run the job again", 100: "Grid Engine would keep the job"}

    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__(scheduler)
        self._offered = functools.cache(self._environments)

    def options(self, job: Description, files: Files) -> list[Option]:
        parallel = self._environment(job) if job.processes > 1 or job.parallel_environment else ""
        tasks = self.single_range(job.array) if job.array else None
        if any("." in text for text in self.dependencies(job.after)):
            raise self.cannot("wait for one task of an array", "Name the whole array.")
        if variable := re.search(r"\$(?:HOME|USER|JOB_ID|JOB_NAME|HOSTNAME|TASK_ID)", files.directory):
            raise self.cannot(f"run a job in {files.directory}", f"It would expand {variable[0]}; choose another.")
        batch = not job.interactive
        return given(
            (True, "-N", job.name),
            (parallel, "-pe", parallel, job.processes),
            (job.walltime, "-l", f"h_rt={clock(job.walltime)}"),
            (memory := self.memory_per_process(job), "-l", f"h_vmem={memory}M"),
            (job.gpus, "-l", job.gpus and self._gpus(job)),
            (job.exclusive, "-l", job.exclusive and self._exclusive()),
            (job.constraint, "-l", job.constraint),
            (job.queue, "-q", job.queue),
            (job.account, "-A", job.account),
            (job.mail, "-m", mail_letters(job, "bea")),
            (job.email, "-M", job.email),
            (tasks, "-t", tasks and f"{tasks[0]}-{tasks[-1]}:{tasks.step}"),
            (limit := job.array and job.array.limit, "-tc", limit),
            (job.after, "-hold_jid", ",".join(job.after)),
            (True, "-cwd"),
            (True, "-V"),
            (batch, "-S", "/bin/bash"),
            (batch, "-j", "y"),
            (batch, "-o", files.name("output") + (".$TASK_ID" if job.array else "")),
        )

    def command(self, job: Description, files: Files, script: str) -> Command:
        if not job.interactive:
            return Command(["qsub", "-b", "n", *job.scheduler_options, files.name("sh")])
        terminal = [] if job.command else ["-pty", "y"]
        return Command(["qrsh", "-now", "n", *terminal, *self.arguments(job, files), "/bin/bash", files.name("sh")])

    def carries_environment(self, job: Description) -> bool:
        return not self._is_loose(job)

    def mpi_variables(self, job: Description) -> Mapping[str, str]:
        return _OVER_SSH if self._is_loose(job) else {}

    def _is_loose(self, job: Description) -> bool:
        if job.processes == 1:
            return False
        name = self._environment(job)
        return any(each.name == name and not each.tight for each in self._offered(job.queue))

    def _environment(self, job: Description) -> str:
        if job.parallel_environment and not job.per_node:
            return job.parallel_environment
        offered = self._offered(job.queue)
        fitting = [each for each in offered if each.places(job) and job.parallel_environment in ("", each.name)]
        if not fitting:
            placement = f" at {job.per_node} on each host" if job.per_node else ""
            rules = ", ".join(f"{each.name} ({each.rule})" for each in offered) or "none"
            which = f"the parallel environment {job.parallel_environment} does not place"
            raise UsageError(
                f"{which if job.parallel_environment else 'no parallel environment places'} {job.processes} "
                f"processes{placement}. The queues offer these allocation rules: {rules}."
            )
        # Under a loose one, mpirun's qrsh is turned away and ranks escape the accounting.
        return min(fitting, key=lambda each: (not each.tight, each.rule == "$pe_slots", each.rule.isdigit())).name

    def _environments(self, queue: str) -> list[Environment]:
        """Those that the queue, or any queue, offers."""
        queues = self.scheduler.ask(Command(["qconf", "-sq", queue if "@" in queue else f"{queue or '*'}@*"]))
        lists = re.findall(r"^pe_list\s+(.*)", queues.replace("\\\n", " "), re.MULTILINE)
        names = sorted({name for each in lists for name in re.split(r"[\s,]+", each.strip())} - {"NONE"})
        found = []
        for name, output in zip(names, self.scheduler.head.run_all([Command(["qconf", "-sp", n]) for n in names])):
            fields = dict(re.findall(r"^(\w+)\s+(\S+)", output.stdout, re.MULTILINE))
            found.append(Environment(name, fields.get("allocation_rule", ""), fields.get("control_slaves") == "TRUE"))
        return [each for each in found if each.rule]

    @functools.cached_property
    def _resources(self) -> list[Resource]:
        rows = [line.split() for line in self.scheduler.ask(Command(["qconf", "-sc"])).splitlines()]
        return [Resource(row[0], row[3], row[5]) for row in rows if len(row) > 5 and not row[0].startswith("#")]

    def _exclusive(self) -> str:
        for resource in self._resources:
            if resource.relation == "EXCL":
                return f"{resource.name}=true"
        raise self.cannot("give a job whole nodes here", "The site has no complex with the relation EXCL.")

    def _gpus(self, job: Description) -> str:
        resource = next((each for each in self._resources if re.fullmatch("n?gpus?", each.name, re.I)), None)
        if not resource:
            advice = "The site has no complex named gpu, gpus or ngpus; ask for its own with scheduler_options."
            raise self.cannot("give a job GPUs here", advice)
        sharers = self.density(job, "GPUs") if resource.consumable == "YES" else 1
        if job.gpus % sharers or (resource.consumable == "JOB" and job.nodes != 1):
            counted = "slot" if resource.consumable == "YES" else "job"
            raise self.cannot(f"give each node {job.gpus} GPUs", f"It counts {resource.name} for each {counted}.")
        return f"{resource.name}={job.gpus // sharers}"
