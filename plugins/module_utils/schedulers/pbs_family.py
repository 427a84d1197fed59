# SPDX-License-Identifier: GPL-3.0-or-later
"""What PBS Pro, Torque and Moab inherited from the first PBS: ids, job attributes and qsub's options."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from ..decide.runs import Run
from ..errors import SchedulerError, UsageError
from ..node.commands import Command
from .base import Ending, Job, Outcome, Selector, State
from .description import Description
from .dialect import Accepted, Dialect, Files, Option, given, mail_letters
from .unfiltered import Unfiltered
from .units import clock, clock_seconds

ID = r"(?P<id>(\d{1,18})(?:\[(\d{0,10})\])?(?:\.([A-Za-z0-9][\w.-]*))?)"
_STATES = {
    **dict.fromkeys("QWT", State.PENDING),
    **dict.fromkeys("RB", State.RUNNING),
    **dict.fromkeys("SU", State.SUSPENDED),
    **dict.fromkeys("CFX", State.ENDED),
    "H": State.HELD,
    "E": State.ENDING,
}


class PbsServer(Unfiltered):
    """A scheduler that answers to qstat and qdel."""

    @classmethod
    def parse_id(cls, text: str) -> Selector:
        match = re.fullmatch(ID, text, re.ASCII)
        if not match:
            raise UsageError(f"{text!r} is not a PBS job id. Write 1234, 1234.server, 1234[] or 1234[5].")
        return Selector(text, *number_and_tasks(match[2], match[3]))

    def jobs(self, selectors: Sequence[Selector] | None = None, owner: str | None = None) -> list[Job]:
        for selector in selectors or ():
            server = selector.id.partition(".")[2].partition(".")[0]
            if server and server not in self.cluster_names():
                raise UsageError(f"job {selector.id} is not of this server, which is {self.cluster_names()[0]}")
        jobs = super().jobs(selectors, owner)
        listed = {job.number for job in jobs}
        self._refuse_hidden([selector for selector in selectors or () if selector.number not in listed])
        return jobs

    def _refuse_hidden(self, unlisted: Sequence[Selector]) -> None:
        """The listing leaves a hidden job out in silence, but the server admits to one that is asked for by its id."""
        if not unlisted or self._setting("query_other_jobs") == "True":
            return
        output = self.head.run(Command(["qstat", *dict.fromkeys(selector.number for selector in unlisted)]))
        if "Unauthorized Request" in output.stderr:
            raise SchedulerError(
                f"{self.name} hides a job from {self.head.facts.who} on {self.head.facts.hostname} ({output.words}). "
                "Run this as root on the server's host, or as the job's owner where the job was submitted."
            )

    def similar_ids(self, selector: Selector) -> list[str]:
        digits = selector.number.removesuffix("[]")
        other = digits + "[]" if digits == selector.number else digits
        return [other] if any(job.number == other for job in self.everything()) else []

    @functools.cached_property
    def _server(self) -> str:
        return self.ask(Command(["qstat", "-B", "-f"]))

    def cluster_names(self) -> list[str]:
        names = re.findall(r"^Server: ([^.:\s]+)", self._server, re.MULTILINE)
        if not names:
            raise SchedulerError("qstat -B did not name the server")
        return names

    def sees_every_job(self) -> bool:
        if self._setting("query_other_jobs") == "True" or self._is_root_on_server():
            return True
        # Managers and operators see every job and others only their own. The server goes by the name that our address
        # has, which we cannot know, so its lists prove nothing. Another user's job in the listing does.
        uids = self.head.uids(*{job.owner for job in self.everything()})
        return any(uid != self.head.facts.uid for uid in uids.values())

    def _is_root_on_server(self) -> bool:
        server = self._setting("server_host") or self.cluster_names()[0]
        return self.head.facts.uid == 0 and server.partition(".")[0] == self.head.facts.hostname.partition(".")[0]

    def _setting(self, name: str) -> str:
        match = re.search(rf"^    {name} = (.*)$", self._server, re.MULTILINE)
        return match[1] if match else ""


def number_and_tasks(digits: str, index: str | None) -> tuple[str, tuple[range, ...]]:
    """An array is 7[] to PBS, and 7 is not a name for it."""
    return digits + ("" if index is None else "[]"), (range(int(index), int(index) + 1),) if index else ()


def job(scheduler: str, fields: Mapping[str, str], epoch: Callable[[str], float], out_of_time: int) -> Job:
    """`out_of_time` is the exit status that stands for the walltime limit."""
    try:
        shown, letter = fields["Job_Id"], fields["job_state"]
        match = re.fullmatch(ID, shown, re.ASCII)
        if not match:
            raise ValueError(f"{shown!r} is no id")
        number, tasks = number_and_tasks(match[2], match[3])
        state = _STATES.get(letter, State.UNKNOWN)
        places = [place.partition("/") for place in fields.get("exec_host", "").split("+") if place]
        started = fields.get("stime") or fields.get("start_time")
        status = fields.get("Exit_status") or fields.get("exit_status")
        return Job(
            id=shown,
            number=number,
            run=Run(scheduler, number, match[3] or ""),
            name=fields["Job_Name"],
            owner=fields["Job_Owner"].partition("@")[0],
            state=state,
            native_state=letter,
            tasks=tasks,
            queue=fields.get("queue", ""),
            hosts=tuple(dict.fromkeys(host for host, _, _ in places)),
            submitted=epoch(fields["ctime"]),
            started=epoch(started) if started else None,
            restarts=max(0, int(fields.get("run_count") or fields.get("start_count") or 1) - 1),
            slots=int(fields.get("Resource_List.ncpus", 0)) or sum(_cores(cores) for _, _, cores in places),
            time_limit=clock_seconds(fields.get("Resource_List.walltime", "")),
            directory=fields.get("Output_Path", "").partition(":")[2].rpartition("/")[0],
            reason=fields.get("comment", "") if state in (State.PENDING, State.HELD) else "",
            ending=_ending(int(status) if status else None, out_of_time) if state is State.ENDED else None,
        )
    except (KeyError, ValueError) as error:
        raise SchedulerError(f"a job in qstat's listing is cut short or cannot be read ({error})") from None


def _cores(text: str) -> int:
    """Torque's 0-3,6."""
    return sum(int(last or first) - int(first) + 1 for first, last in re.findall(r"(?:^|,)(\d+)(?:-(\d+))?", text))


def _ending(status: int | None, out_of_time: int) -> Ending:
    if status is None:
        return Ending(Outcome.CANCELLED)
    if status < 0:  # the server's own codes
        return Ending(Outcome.TIMEOUT if status == out_of_time else Outcome.FAILED)
    return Ending(Outcome.KILLED, 128 + status % 128) if status > 256 else Ending.of(status)


class Qsub(Dialect):
    prefix = "#PBS"
    reply = bare_reply = ID
    job_variable = "PBS_JOBID"
    spools = True

    def submit(self, job: Description, files: Files, script: str) -> Accepted:
        # Grid Engine has a qsub too, which would run the script and ignore every directive. It has no such server.
        self.scheduler.cluster_names()
        return super().submit(job, files, script)


def common_options(job: Description, files: Files, letters: Sequence[str]) -> list[Option]:
    batch = not job.interactive
    return given(
        (True, "-N", job.name),
        (job.walltime, "-l", f"walltime={clock(job.walltime)}"),
        (job.queue, "-q", job.queue),
        (job.account, "-A", job.account),
        (job.mail, "-m", mail_letters(job, letters)),
        (job.email, "-M", job.email),
        (True, "-V"),
        (batch, "-S", "/bin/bash"),
        (batch, "-j", "oe"),
        (batch, "-o", files.name("error")),
    )


def node_options(dialect: Dialect, job: Description) -> list[Option]:
    """Torque's way to ask for nodes, which Moab shares."""
    if job.gpus:
        dialect.density(job, "GPUs")
    cores = -(-job.density // (job.per_core or 1))
    parts = (job.nodes, job.constraint, f"ppn={cores}", job.gpus and f"gpus={job.gpus}")
    return given(
        (job.nodes, "-l", "nodes=" + ":".join(str(part) for part in parts if part)),
        (not job.nodes, "-l", f"procs={job.processes}"),
        (not job.nodes and job.constraint, "-l", f"feature={job.constraint}"),
        (memory := dialect.memory_per_process(job), "-l", f"pmem={memory}mb"),
    )


def conditions(dialect: Dialect, job: Description) -> Iterable[tuple[str, str]]:
    """Each dependency as its kind and an id."""
    for kind, ids in (("afterany", job.after), ("afterok", job.after_ok)):
        yield from ((kind, text) for text in dialect.dependencies(ids))


def shell_only(dialect: Dialect, program: str, job: Description, files: Files) -> Command:
    """An interactive job, where that can only be a shell."""
    if job.command:
        raise dialect.cannot("run a command interactively", "Leave the command out to get a shell.")
    return Command([program, "-I", *dialect.arguments(job, files)])
