# SPDX-License-Identifier: GPL-3.0-or-later
"""What PBS Pro and Torque inherited from the first PBS: ids, the server's settings and a job's attributes."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ClassVar

from ..decide.runs import Run
from ..errors import SchedulerError, UsageError
from ..hosts.resolver import HostState
from ..node.commands import Command, Output
from .base import Ending, Job, Outcome, Selector, State, has_complaint
from .unfiltered import Unfiltered
from .units import clock_seconds

ID = r"(?P<id>(\d{1,18})(?:\[(\d{0,10})\])?(?:\.([A-Za-z0-9][\w.-]*))?)"
_ID = re.compile(ID, re.ASCII)
# What both call by the same name. A listing has three times as many attributes, and is read faster without them.
ATTRIBUTES = "Job_Name|Job_Owner|job_state|queue|ctime|exec_host|Hold_Types|Output_Path|substate|depend|comment"
_STATES = {
    **dict.fromkeys("QWT", State.PENDING),
    **dict.fromkeys("RB", State.RUNNING),
    **dict.fromkeys("SU", State.SUSPENDED),
    **dict.fromkeys("CFX", State.ENDED),
    "H": State.HELD,
    "E": State.ENDING,
}
_WAITING = (State.PENDING, State.HELD)
_REQUEUING = ("60", "61", "62", "63")  # substates
_SERVER = Command(["qstat", "-B", "-f"])
_QUEUES = Command(["qstat", "-Q", "-f"])

Fields = Mapping[str, str]


class PbsServer(Unfiltered):
    """A scheduler that answers to qstat and qdel."""

    proven = True
    default_kill_delay: ClassVar[int]

    @classmethod
    def parse_id(cls, text: str) -> Selector:
        """Raise UsageError for anything that is not the id of a job, an array or a task."""
        match = _ID.fullmatch(text)
        if not match:
            raise UsageError(f"{text!r} is not a PBS job id. Write 1234, 1234.server, 1234[] or 1234[5].")
        return Selector(text, *number_and_tasks(match[2], match[3]))

    def jobs(self, selectors: Sequence[Selector] | None = None, owner: str | None = None) -> list[Job]:
        """Raise UsageError for an id of another server, and SchedulerError for a job that is hidden from us."""
        for selector in selectors or ():
            if not self._is_ours(selector.id):
                raise UsageError(f"job {selector.id} is not of this server, which is {self.cluster_names()[0]}")
        jobs = super().jobs(selectors, owner)
        if selectors:
            listed = {job.number for job in jobs}
            self._refuse_hidden([selector for selector in selectors if selector.number not in listed])
        return jobs

    def _is_ours(self, job: str) -> bool:
        server = job.partition(".")[2].partition(".")[0]
        return not server or server in self.cluster_names()

    def _refuse_hidden(self, unlisted: Sequence[Selector]) -> None:
        """The listing leaves a hidden job out in silence. Asked by id, the server denies only a job that is gone."""
        if not unlisted or self._setting("query_other_jobs") == "True" or self._is_root_on_server():
            return
        numbers = list(dict.fromkeys(selector.number for selector in unlisted))
        output = self.head.run(Command(["qstat", *numbers]))
        denials = [line for line in output.stderr.splitlines() if re.search("Unknown Job Id|Job has finished", line)]
        gone = set(re.findall(r" (\d+(?:\[\])?)", " ".join(denials)))
        if hidden := [number for number in numbers if number not in gone]:
            raise SchedulerError(
                f"{self.name} hides job {hidden[0]} from {self.head.facts.who} on {self.head.facts.hostname}. "
                "Run this as root on the server's host, or as the job's owner where the job was submitted."
            )

    def similar_ids(self, selector: Selector) -> list[str]:
        """An array is 83[] and a plain job is 83, and neither name finds the other."""
        digits = selector.number.removesuffix("[]")
        other = digits + "[]" if digits == selector.number else digits
        return [other] if any(job.number == other for job in self.everything()) else []

    def took_delete(self, output: Output) -> bool:
        """qdel can refuse a job and exit 0: OpenPBS gives its last group's status, and Torque's code may wrap."""
        return not has_complaint(output)

    def notice(self, jobs: Sequence[Job]) -> float:
        """The longest kill_delay of these jobs' queues: the time from the TERM of a delete to its KILL."""
        if not jobs:
            return 0
        delays = {}
        for queue in re.split(r"^Queue: ", self.ask(_QUEUES), flags=re.MULTILINE):
            if delay := re.search(r"^    kill_delay = (\d+)$", queue, re.MULTILINE):
                delays[queue.partition("\n")[0]] = int(delay[1])
        default = int(self._setting("kill_delay") or self.default_kill_delay)
        return max(delays.get(job.queue, default) for job in jobs)

    @functools.cached_property
    def _server(self) -> str:
        return self.ask(_SERVER)

    def cluster_names(self) -> list[str]:
        """What follows the number in a job's id: the server's name, or the alias that Torque writes in its place."""
        names = re.findall(r"^Server: ([^.:\s]+)", self._server, re.MULTILINE)
        if not names:
            raise SchedulerError("qstat -B did not name the server")
        alias = self._setting("job_suffix_alias").partition(".")[0]
        return [*names, alias] if alias else names

    def sees_every_job(self) -> bool:
        """Whether there is proof that the server shows us every job."""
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


def host_state(states: str) -> HostState:
    """What a list such as `down,offline` says of whether the machine will answer."""
    words = set(states.split(","))
    if "sleep" in words:
        return HostState.OFF
    return HostState.UP if words.isdisjoint(("down", "state-unknown", "unresolvable")) else HostState.DOWN


def number_and_tasks(digits: str, index: str | None) -> tuple[str, tuple[range, ...]]:
    """An array is 7[] to PBS, and 7 is not a name for it."""
    return digits + ("" if index is None else "[]"), (range(int(index), int(index) + 1),) if index else ()


def read_jobs(scheduler: str, records: Iterable[Fields], epoch: Callable[[str], float], out_of_time: int) -> list[Job]:
    """`out_of_time` is the exit status that stands for the walltime limit."""
    try:
        return [_job(scheduler, fields, epoch, out_of_time) for fields in records]
    except (KeyError, ValueError) as error:
        raise SchedulerError(f"a job in qstat's listing is cut short or cannot be read ({error})") from None


def _job(scheduler: str, fields: Fields, epoch: Callable[[str], float], out_of_time: int) -> Job:
    match = _ID.fullmatch(fields["Job_Id"])
    if not match:
        raise ValueError(f"{fields['Job_Id']!r} is no id")
    number, tasks = number_and_tasks(match[2], match[3])
    state = _state(fields)
    # A job that waits again keeps the times and the status of its last run, and a waiting task shows its array's.
    hosts, cores = _places("" if state in _WAITING else fields.get("exec_host", ""))
    runs = int(fields.get("run_count") or fields.get("start_count") or 0)
    started = hosts and (fields.get("stime") or fields.get("start_time"))
    ended = state is State.ENDED and (fields.get("obittime") or fields.get("comp_time"))
    estimate = fields.get("estimated.start_time", "UNKNOWN")
    after, after_ok = _dependencies(fields.get("depend", ""))
    return Job(
        id=match[1],
        number=number,
        run=Run(scheduler, number, match[3] or ""),
        name=fields["Job_Name"],
        owner=fields["Job_Owner"].partition("@")[0],
        state=state,
        native_state=fields["job_state"],
        tasks=tasks,
        queue=fields.get("queue", ""),
        hosts=hosts,
        submitted=epoch(fields["ctime"]),
        started=epoch(started) if started else None,
        ended=epoch(ended) if ended else None,
        restarts=max(0, runs - 1) if hosts else runs,
        requeuing=state is State.ENDING and fields.get("substate") in _REQUEUING,
        notified=True,
        slots=cores if scheduler == "torque" and cores else _slots_asked(fields) or cores,
        time_limit=_seconds(fields.get("Resource_List.walltime", "")),
        directory=fields.get("Output_Path", "").partition(":")[2].rpartition("/")[0],
        reason=fields.get("comment", "").strip() if state in _WAITING else "",
        after=after,
        after_ok=after_ok,
        start_estimate=epoch(estimate) if state in _WAITING and estimate != "UNKNOWN" else None,
        ending=_ending(fields, out_of_time) if state is State.ENDED else None,
    )


def _state(fields: Fields) -> State:
    letter, holds = fields["job_state"], fields.get("Hold_Types", "n")
    if letter == "Q" and holds != "n":  # the tasks of a held array
        return State.HELD
    if letter == "H" and holds == "l":  # Torque's tasks beyond an array's limit, which it releases by itself
        return State.PENDING
    return _STATES.get(letter, State.UNKNOWN)


_seconds = functools.lru_cache(1024)(clock_seconds)


@functools.lru_cache(1024)
def _places(exec_host: str) -> tuple[tuple[str, ...], int]:
    """The hosts of n1/0-3,6+n2/0, and the number of its cores."""
    places = [place.partition("/") for place in exec_host.split("+") if place]
    spans = [span for _, _, cores in places for span in re.findall(r"(?:^|,)(\d+)(?:-(\d+))?", cores)]
    cores = sum(int(last or first) - int(first) + 1 for first, last in spans)
    return tuple(dict.fromkeys(host for host, _, _ in places)), cores


def _slots_asked(fields: Fields) -> int:
    ncpus, nodes = fields.get("Resource_List.ncpus", ""), fields.get("Resource_List.nodes", "")
    return _count_slots(ncpus, nodes, fields.get("Resource_List.procs", ""))


@functools.lru_cache(1024)
def _count_slots(ncpus: str, nodes: str, procs: str) -> int:
    """PBS Pro adds up a request in ncpus. Torque does not: its nodes are such as 2:ppn=4:fast+node7."""
    slots = int(procs) if procs.isdecimal() else 0
    for piece in filter(None, nodes.split("+")):
        first, density = piece.partition(":")[0], re.search(r":ppn=(\d+)", piece)
        slots += (int(first) if first.isdecimal() else 1) * (int(density[1]) if density else 1)
    return max(slots, int(ncpus) if ncpus.isdecimal() else 0)


@functools.lru_cache(1024)
def _dependencies(depend: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The jobs that must get further and those that must succeed, from afterany:1.s@s,afterok:2.s:3[].s."""
    after: list[str] = []
    after_ok: list[str] = []
    for condition in depend.split(","):
        kind, *jobs = condition.split(":")
        if kind.startswith("after"):
            # What follows an @ is the server, perhaps with a port. A count after an array asks for only some tasks.
            ids = [job.partition("@")[0].partition(".")[0] for job in jobs if "." in job or "@" not in condition]
            (after_ok if kind.startswith("afterok") else after).extend(filter(_ID.fullmatch, ids))
    return tuple(after), tuple(after_ok)


def _ending(fields: Fields, out_of_time: int) -> Ending | None:
    if "exec_host" not in fields:
        # Without job history, PBS Pro says nothing of a finished task but that it is over.
        return None if fields["job_state"] == "X" else Ending(Outcome.CANCELLED)
    text = fields.get("Exit_status") or fields.get("exit_status")
    if not text:
        return Ending(Outcome.CANCELLED)
    status = int(text)
    if status < 0:  # the server's own codes
        return Ending(Outcome.TIMEOUT if status == out_of_time else Outcome.FAILED)
    return Ending(Outcome.KILLED, 128 + status % 128) if status > 256 else Ending.of(status)
