# SPDX-License-Identifier: GPL-3.0-or-later
"""IBM LoadLeveler."""

from __future__ import annotations

import calendar
import re
import time
from collections.abc import Sequence

from ..errors import SchedulerError, UsageError
from ..node.commands import Command
from ..node.marks.loadleveler import step_run
from .base import Ending, Job, Outcome, Selector, State, trusted
from .description import Description
from .dialect import Dialect, Files, Option, given
from .unfiltered import Unfiltered
from .units import clock

_STATES = {
    **dict.fromkeys(("Idle", "Deferred", "NotQueued", "Not Queued", "Vacated"), State.PENDING),
    **dict.fromkeys(("Reject Pending", "Rejected"), State.PENDING),
    **dict.fromkeys(("User Hold", "System Hold", "User & System Hold"), State.HELD),
    **dict.fromkeys(("Pending", "Starting", "Running", "Checkpointing"), State.RUNNING),
    **dict.fromkeys(("Preempted", "Preempt Pending", "Resume Pending"), State.SUSPENDED),
    **dict.fromkeys(("Complete Pending", "Remove Pending", "Vacate Pending"), State.ENDING),
    **dict.fromkeys(("Completed", "Removed", "Canceled", "Terminated", "Not Run"), State.ENDED),
}
# One keyword chooses among these, and the end of a job includes its failure.
_NOTIFICATIONS = {
    (): "never",
    ("start",): "start",
    ("end",): "complete",
    ("fail",): "error",
    ("end", "fail"): "complete",
    ("start", "end"): "always",
    ("start", "end", "fail"): "always",
}


class LoadLeveler(Unfiltered):
    name = "loadleveler"

    @classmethod
    def parse_id(cls, text: str) -> Selector:
        match = re.fullmatch(r"([A-Za-z][\w-]*)(?:\.[A-Za-z][\w-]*)*\.(\d{1,10})(\.\d{1,10})?", text, re.ASCII)
        if not match:
            raise UsageError(f"{text!r} is not a LoadLeveler job id. Write host.1234, or host.1234.0 for a step.")
        number = f"{match[1]}.{match[2]}"
        return Selector(number + (match[3] or ""), number, part=bool(match[3]))

    def everything(self) -> list[Job]:
        command = Command(["llq", "-l"], {"TZ": "UTC", "LC_ALL": "C"})
        output = self.head.run(command)
        if (output.stdout + output.stderr).strip() == "llq: There is currently no job status to report.":
            return []
        return parse_listing(trusted(command, output))

    def deletions(self, ids: Sequence[str], force: bool) -> list[Command]:
        if force:
            raise SchedulerError("LoadLeveler cannot force one job out of the queue. It leaves when its node answers.")
        return [Command(["llcancel", *ids])]

    def hosts(self) -> list[str]:
        return self.ask(Command(["llstatus", "-r", "%n"])).split()

    def dialect(self) -> Dialect:
        return Llsubmit(self)


def parse_listing(text: str) -> list[Job]:
    """`llq -l`, which ends with a count of its steps."""
    jobs = [_job(record) for record in re.split(r"^=+ Job Step \S+ =+ *$", text, flags=re.MULTILINE)[1:]]
    total = re.search(r"^(\d+) job step\(s\) in ", text, re.MULTILINE)
    # The count may leave out the steps that are over.
    if not total or int(total[1]) > len(jobs):
        raise SchedulerError("llq's listing is cut short")
    return jobs


def _job(record: str) -> Job:
    fields = dict(reversed(re.findall(r"^ *(\w[\w ]*?) *: (.*?) *$", record, re.MULTILINE)))
    try:
        run, native = step_run(fields["Job Step Id"]), fields["Status"]
        state = _STATES.get(native, State.UNKNOWN)
        tasks = re.findall(r"^ *Task Instance: ([^:\s]+):(-?\d+)", record, re.MULTILINE)
        hosts = [host for host, _ in tasks] or fields.get("Allocated Host", "").split()
        limit = re.search(r"\((\d+) seconds\)", fields.get("Wall Clk Hard Limit", ""))
        return Job(
            id=str(run),
            number=run.job,
            run=run,
            name=fields["Job Name"],
            owner=fields["Owner"],
            state=state,
            native_state=native,
            requeuing=native == "Vacate Pending",
            queue=fields.get("Class", ""),
            hosts=tuple(dict.fromkeys(hosts)),
            submitted=_epoch(fields["Queue Date"]),
            started=_epoch(fields["Dispatch Time"]) if fields.get("Dispatch Time") else None,
            slots=1 if fields.get("Step Type") == "Serial" else sum(rank != "-1" for _, rank in tasks),
            time_limit=float(limit[1]) if limit else None,
            directory=fields.get("Initial Working Dir", ""),
            # Completed says nothing of the exit status; the job's own note has that.
            ending=Ending(Outcome.CANCELLED) if state is State.ENDED and native != "Completed" else None,
        )
    except (KeyError, ValueError) as error:
        raise SchedulerError(f"a step in llq's listing cannot be read ({error})") from None


def _epoch(text: str) -> float:
    return float(calendar.timegm(time.strptime(text)))


class Llsubmit(Dialect):
    prefix = "# @"
    reply = r'llsubmit: The job "(?P<id>[^"]+)" .*has been submitted\.?'
    bare_reply = r"(?P<id>[A-Za-z][\w.-]*\.\d+)"
    job_variable = "LOADL_STEP_ID"
    lacks = Dialect.lacks | {"gpus", "array", "after", "after_ok", "interactive"}
    spools = True

    def options(self, job: Description, files: Files) -> list[Option]:
        if job.mail not in _NOTIFICATIONS:
            raise self.cannot("send mail at the start and on failure only", "Add the event end, or leave one out.")
        raw = dict(map(self._keyword, job.scheduler_options))
        nodes = raw.get("job_type", "parallel") == "parallel"  # a Blue Gene job has a bg_size instead
        keywords = given(
            (True, "job_name", job.name),
            (True, "job_type", "parallel"),
            (nodes and job.nodes, "node", job.nodes),
            (nodes, "total_tasks", job.processes),
            (nodes and not job.nodes, "blocking", "unlimited"),
            (job.walltime, "wall_clock_limit", clock(job.walltime)),
            (job.memory, "node_resources", f"ConsumableMemory({job.memory} mb)"),
            (job.memory_per_process, "resources", f"ConsumableMemory({job.memory_per_process} mb)"),
            (job.queue, "class", job.queue),
            (job.account, "account_no", job.account),
            (job.constraint, "requirements", f'(Feature == "{job.constraint}")'),
            (job.exclusive, "node_usage", "not_shared"),
            (True, "notification", _NOTIFICATIONS[job.mail]),
            (job.email, "notify_user", job.email),
            (True, "environment", "COPY_ALL"),
            (True, "shell", "/bin/bash"),
            (True, "output", files.name("error")),
            (True, "error", files.name("error")),
        )
        merged = {**{option[0]: option[1] for option in keywords}, **raw}
        return [*((keyword, "=", value) for keyword, value in merged.items()), ("queue",)]

    def _keyword(self, option: str) -> tuple[str, str]:
        """llsubmit has no options of its own, so a raw one is a keyword."""
        match = re.fullmatch(r"(\w+) *= *([^\\]+)", option)
        if not match or not option.isprintable():
            raise self.cannot(f"take the option {option!r}", "Write each as keyword=value.")
        return match[1].lower(), match[2]

    def command(self, job: Description, files: Files, script: str) -> Command:
        return Command(["llsubmit", files.name("sh")])
