# SPDX-License-Identifier: GPL-3.0-or-later
"""IBM Spectrum LSF, 10.1 Fix Pack 9 and later.

Never run. Its relative volclava has tried all but the format of the listing.
"""

from __future__ import annotations

import calendar
import functools
import json
import re
import time
from collections.abc import Mapping, Sequence

from ..decide.runs import Run
from ..errors import SchedulerError, UsageError
from ..hosts.resolver import HostState, Node
from ..node.commands import Command, Output
from .base import NEVER_SATISFIED, Ending, Job, Outcome, Selector, State, parse_tasks, trusted
from .description import Description
from .dialect import Dialect, Files, Option, given
from .unfiltered import Unfiltered
from .units import clock_seconds

_FIELDS = (
    "jobid jobindex job_name user stat queue exec_host slots submit_time start_time runtimelimit exit_code "
    "exit_reason pend_reason sub_cwd dependency"
)
_STATES = {
    **dict.fromkeys(("PEND", "WAIT", "PROV"), State.PENDING),
    **dict.fromkeys(("USUSP", "SSUSP"), State.SUSPENDED),
    **dict.fromkeys(("DONE", "EXIT"), State.ENDED),
    "PSUSP": State.HELD,
    "RUN": State.RUNNING,
    "ZOMBI": State.ENDING,
}
_NO_REFUSAL = re.compile(r"Job <\S+>: (?:Operation is in progress|Job has already finished)")
HOSTS = Command(["bhosts", "-w", "-X"])
_DEFAULT_TERMINATE_INTERVAL = 10


class Lsf(Unfiltered):
    name = "lsf"
    node_commands = (HOSTS,)

    @classmethod
    def parse_id(cls, text: str) -> Selector:
        # To bkill, job 0 is all of one's jobs.
        match = re.fullmatch(r"([1-9]\d{0,8})(?:\[([1-9][\d,:-]*)\])?", text, re.ASCII)
        try:
            if match:
                return Selector(text, match[1], parse_tasks(match[2]) if match[2] else ())
        except ValueError:
            pass
        raise UsageError(f"{text!r} is not an LSF job id. Write 1234, 1234[5] for a task, or 1234[1-9].")

    def everything(self) -> list[Job]:
        # The table cuts names and wraps rows; JSON does neither. -X names hosts and not their groups.
        command = Command(["bjobs", "-a", "-X", "-u", "all", "-json", "-o", _FIELDS], {"TZ": "UTC", "LC_ALL": "C"})
        output = self.head.run(command)
        if re.fullmatch(r"No (?:\w+ )?job found", output.stderr.strip()):
            return []
        return parse_listing(trusted(command, output), self.head.now(), self.head.facts.home)

    def jobs(self, selectors: Sequence[Selector] | None = None, owner: str | None = None) -> list[Job]:
        """Selected jobs get their restart counts, which are in the event log and not in the listing."""
        jobs = super().jobs(selectors, owner)
        if not selectors:
            return jobs
        # The log is slow to read, and a count changes only when a job's start does.
        unread = [job for job in jobs if (job.id, job.started) not in self._restarts]
        if unread:
            output = self.head.run(Command(["bhist", "-l", *dict.fromkeys(job.number for job in unread)]))
            counts = parse_restarts(output.stdout)
            self._restarts.update({(job.id, job.started): counts.get(job.id) for job in unread})
        return [job._replace(restarts=self._restarts[job.id, job.started] or job.restarts) for job in jobs]

    @functools.cached_property
    def _restarts(self) -> dict[tuple[str, float | None], int | None]:
        """By id and start. None if the log does not say."""
        return {}

    def describe(self, selectors: Sequence[Selector] | None = None, owner: str | None = None) -> list[Job]:
        """The listing alone."""
        return super().jobs(selectors, owner)

    def lists_every_host(self, job: Job) -> bool:
        """A job whose past is not in the event log may have run elsewhere before."""
        return self._restarts.get((job.id, job.started)) is not None

    def notice(self, jobs: Sequence[Job]) -> float:
        """bkill sends INT, then TERM, then KILL, with JOB_TERMINATE_INTERVAL between them."""
        if not jobs:
            return 0
        interval = re.search(r"JOB_TERMINATE_INTERVAL *= *(\d+)", self._parameters)
        return 2 * (int(interval[1]) if interval else _DEFAULT_TERMINATE_INTERVAL)

    @functools.cached_property
    def _parameters(self) -> str:
        return self.ask(Command(["bparams", "-a"]))

    def deletions(self, ids: Sequence[str], force: bool) -> list[Command]:
        return [Command(["bkill", *(["-r"] if force else []), *ids])]

    def took_delete(self, output: Output) -> bool:
        # bkill exits 255 when the kill is only queued, as it is for an array or a job whose host does not answer.
        complaints = output.stderr.strip().splitlines()
        return output.status == 0 or (bool(complaints) and all(map(_NO_REFUSAL.fullmatch, complaints)))

    def hosts(self) -> list[str]:
        return [node.name for node in self.nodes()]

    def nodes(self) -> list[Node]:
        """Each host, and whether its daemons answer."""
        rows = [line.split() for line in self.ask(HOSTS).splitlines()[1:] if line.strip()]
        return [
            Node(name, state=HostState.DOWN if status in ("unavail", "unreach") else HostState.UP, reason=status)
            for name, status, *_ in rows
        ]

    def sees_every_job(self) -> bool:
        if not re.search(r"SECURE_JOB_INFO_LEVEL *= *[1-9]", self._parameters):
            return True
        # Only the primary administrator is exempt, and that is seldom root.
        admins = re.findall(r"^(?:\S+ +){3}(\S+) +\d", self.ask(Command(["lsclusters", "-w"])), re.MULTILINE)
        return {*self.head.uids(*admins).values()} == {self.head.facts.uid}

    def dialect(self) -> Dialect:
        return Bsub(self)


def parse_listing(text: str, now: float, home: str) -> list[Job]:
    """`bjobs -json -o`."""
    try:
        reply = json.loads(text, strict=False)
        if reply["JOBS"] != len(reply["RECORDS"]):
            raise ValueError("it has fewer jobs than it announces")
        return [_job(record, now, home) for record in reply["RECORDS"]]
    except (KeyError, TypeError, ValueError) as error:
        raise SchedulerError(f"the listing of bjobs is cut short or cannot be read ({error})") from None


def parse_restarts(text: str) -> dict[str, int]:
    """How often each job or task in `bhist -l` has been put back into the queue, by its id."""
    _, *pieces = re.split(r"^Job <(\d+(?:\[\d+\])?)>, ", re.sub(r"\n {21}", "", text), flags=re.MULTILINE)
    counts: dict[str, int] = {}
    for job, events in zip(pieces[::2], pieces[1::2]):
        requeues = len(re.findall(r"^\w{3} \w{3} [ \d:]+: Pending: .*(?:requeue|rerun)", events, re.MULTILINE | re.I))
        starts = len(re.findall(r"^\w{3} \w{3} [ \d:]+: Starting \(Pid", events, re.MULTILINE))
        counts[job] = max(counts.get(job, 0), requeues, starts - 1)
    return counts


def _job(fields: Mapping[str, str], now: float, home: str) -> Job:
    number, native = str(int(fields["JOBID"])), fields["STAT"]
    task = fields.get("JOBINDEX", "").lstrip("0")
    state = _STATES.get(native, State.UNKNOWN)
    limit = fields.get("RUNTIMELIMIT", "").partition("/")[0]  # minutes, or a time if the site asks for that
    # A host stands once for each slot, or as 4*host.
    hosts = [place.rpartition("*")[2] for place in fields.get("EXEC_HOST", "").split(":") if place.strip("-")]
    reason, dependency = fields.get("PEND_REASON", "").strip(), fields.get("DEPENDENCY", "")
    return Job(
        id=f"{number}[{task}]" if task else number,
        number=number,
        run=Run("lsf", number, task),
        name=fields["JOB_NAME"].removesuffix(f"[{task}]"),
        owner=fields.get("USER", ""),
        state=state,
        native_state=native,
        tasks=parse_tasks(task) if task else (),
        queue=fields.get("QUEUE", ""),
        hosts=tuple(dict.fromkeys(hosts)),
        submitted=_epoch(fields.get("SUBMIT_TIME", ""), now),
        started=_epoch(fields.get("START_TIME", ""), now) if hosts else None,
        slots=int(fields.get("SLOTS") or 0),
        time_limit=60 * float(limit) if re.fullmatch(r"[\d.]+", limit) else clock_seconds(limit),
        directory=re.sub(r"^\$HOME", lambda _: home, fields.get("SUB_CWD", "")),
        restarts=int(not hosts and "requeue" in reason.lower()),
        notified=True,
        reason=NEVER_SATISFIED if "never satisfied" in reason else reason,
        after=_awaited(dependency, "ended|started|exit"),
        after_ok=_awaited(dependency, "done"),
        ending=_ending(fields) if state is State.ENDED else None,
    )


def _awaited(dependency: str, conditions: str) -> tuple[str, ...]:
    """The ids in such as `done(7) && ended(8[1])`. With an `or` or a `not`, no one job is needed."""
    if not dependency or re.search(r"[|!]", dependency):
        return ()
    return tuple(re.findall(rf"\b(?:{conditions})\(([1-9]\d{{0,8}}(?:\[[1-9]\d*\])?)\)", dependency))


def _ending(fields: Mapping[str, str]) -> Ending:
    if fields["STAT"] == "DONE":
        return Ending.of(0)
    reason, code = fields.get("EXIT_REASON", ""), fields.get("EXIT_CODE", "")
    status = int(code) if code.isdigit() else None
    if "RUNLIMIT" in reason:
        return Ending(Outcome.TIMEOUT, status)
    return Ending(Outcome.CANCELLED if re.search("OWNER|ADMIN", reason) else Outcome.FAILED, status)


def _epoch(text: str, now: float) -> float | None:
    """Such as `Dec 28 19:56`. Seconds and the year are there only if the site asks for them."""
    match = re.match(r"(\w{3}) +(\d+) (\d+):(\d+)(?::(\d+))?(?: (\d{4}))?", text)
    if not match:
        return None
    rest = (time.strptime(match[1], "%b").tm_mon, *(int(part or 0) for part in match.groups()[1:5]))
    year = time.gmtime(now).tm_year
    times = [calendar.timegm((each, *rest)) for each in ([int(match[6])] if match[6] else [year, year - 1])]
    return float(next((when for when in times if when < now + 86400), times[-1]))


class Bsub(Dialect):
    prefix = "#BSUB"
    reply = r"Job <(?P<id>\d+)> is submitted to .*"
    job_variable = "LSB_JOBID"
    task_variable = "LSB_JOBINDEX"
    array_option = r"[^\[ ]*\[\d[\d,:-]*\](%\d+)?$"
    host_file = "$LSB_DJOB_HOSTFILE"
    spools = True

    def options(self, job: Description, files: Files) -> list[Option]:
        if job.array and any(0 in tasks for tasks in job.array.tasks):
            # bsub would take job[0-2] for the name of one plain job.
            raise self.cannot("run a task with the index 0", "Number the tasks from 1.")
        tasks = f"[{job.array.spans()}]{job.array.throttle}" if job.array else ""
        memory = f"{job.memory}MB/host" if job.memory else f"{job.memory_per_process}MB/task"
        needs = given(
            (job.constraint, f"select[{job.constraint}]"),
            (job.per_node, f"span[ptile={job.per_node}]"),
            (job.memory or job.memory_per_process, f"rusage[mem={memory}]"),
        )
        conditions = [
            f"{kind}({text})"
            for kind, ids in (("ended", job.after), ("done", job.after_ok))
            for text in self.dependencies(ids)
        ]
        hours, minutes = divmod(-(-job.walltime // 60), 60)
        return given(
            (True, "-J", job.name + tasks),
            (True, "-n", job.processes),
            (needs, "-R", " ".join(need for (need,) in needs)),
            (job.walltime, "-W", f"{hours}:{minutes:02}"),
            (job.gpus, "-gpu", f"num={job.gpus}/host"),  # a site may count them by the task
            (job.queue, "-q", job.queue),
            (job.account, "-P", job.account),
            (job.exclusive, "-x"),
            ("start" in job.mail, "-B"),
            ({"end", "fail"} & {*job.mail}, "-N" if "end" in job.mail else "-Ne"),
            (job.email, "-u", job.email),
            (conditions, "-w", " && ".join(conditions)),
            (not job.interactive, "-o", files.name("error")),
        )

    def quote(self, word: str) -> str:
        return word if re.fullmatch(self.plain, word) else f'"{word}"'

    def command(self, job: Description, files: Files, script: str) -> Command:
        if job.interactive:
            return Command(["bsub", "-Is", *self.arguments(job, files), "/bin/bash", files.name("sh")])
        # bsub reads directives only from its standard input. These variables silence or divert the line with the id.
        return Command(["bsub", *job.scheduler_options], unset=("BSUB_QUIET", "BSUB_STDERR"), stdin=script)
