# SPDX-License-Identifier: GPL-3.0-or-later
"""Jobs on this one host, with no scheduler and no stored state.

A job is a small shell, its supervisor, and whatever that starts. The id is the supervisor's pid and start time, so
it is never used twice, and /proc is the queue.
"""

from __future__ import annotations

import contextlib
import os
import re
import signal
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from ..decide.snapshot import Snapshot
from ..errors import UsageError
from ..node import proc
from ..node.marks import local as marks
from .base import Deletion, Job, Scheduler, Selector, State

if TYPE_CHECKING:
    from .dialect import Dialect

# The supervisor outlives a TERM, so the job is listed for as long as its command runs.
_SUPERVISOR = 'trap : TERM INT; shift; "$@"; exit $?'


class Local(Scheduler):
    name = "local"
    jobs_run_in_logins = True
    proven = True

    @classmethod
    def parse_id(cls, text: str) -> Selector:
        if number := re.fullmatch(r"([1-9]\d{0,19})(\d{7})", text, re.ASCII):  # see as_number
            text = f"{int(number[2])}-{number[1]}"
        if not re.fullmatch(r"[1-9]\d{0,9}-\d{1,20}", text, re.ASCII):
            raise UsageError(f"{text!r} is not the id of a local job, which looks like 4711-935210.")
        return Selector(text, text)

    def jobs(self, selectors: Sequence[Selector] | None = None, owner: str | None = None) -> list[Job]:
        snapshot = Snapshot.decode(self.head.call("survey"))
        supervisors = [(p, p.traits.supervises) for p in snapshot.processes if p.traits.supervises]
        users = self.head.users(*{process.uid for process, _ in supervisors})
        jobs = [
            Job(
                id=run.job,
                number=run.job,
                run=run,
                name=_name(process.command),
                owner=users[process.uid],
                state=State.SUSPENDED if process.state == "T" else State.RUNNING,
                native_state=process.state,
                uid=process.uid,
                hosts=(self.head.facts.hostname,),
                submitted=snapshot.born(process),
                started=snapshot.born(process),
            )
            for process, run in supervisors
            if run.scheduler == self.name
        ]
        wanted = None if selectors is None else {selector.number for selector in selectors}
        return [job for job in jobs if (wanted is None or job.id in wanted) and owner in (None, job.owner)]

    def describe(self, selectors: Sequence[Selector] | None = None, owner: str | None = None) -> list[Job]:
        return [job._replace(directory=_directory(job)) for job in self.jobs(selectors, owner)]

    def dialect(self) -> Dialect:
        from .local_shell import Shell

        return Shell(self)

    def delete(self, selectors: Sequence[Selector], force: bool = False) -> Deletion:
        for selector in selectors:
            pid, start = map(int, selector.number.split("-"))
            self.head.call("interrupt", pid=pid, start=start, kill=force)
        return Deletion("")

    def cluster_names(self) -> list[str]:
        return self.hosts()

    def hosts(self) -> list[str]:
        return [self.head.facts.hostname]


def as_number(job: str) -> str:
    """A local job's id for callers that need an integer. It is longer than any pid, so no pid is taken for one."""
    pid, start = job.split("-")
    return f"{start}{int(pid):07}"


def _name(command: str) -> str:
    """In the supervisor's command line, it stands between the supervisor's own words and the job's."""
    rest = command.partition(f"{_SUPERVISOR} {marks.SUPERVISOR} ")[2]
    return rest.partition(" /bin/bash " if " /bin/bash " in rest else " ")[0]


def _directory(job: Job) -> str:
    with contextlib.suppress(OSError):  # another user's, or just gone
        return os.readlink(f"{proc.ROOT}/{job.id.partition('-')[0]}/cwd")
    return ""


def start(name: str, argv: Sequence[str], output: str, directory: str = ".") -> str:
    """Start a job in the background on this host, with its output in a file, and return its id."""
    log = os.open(output, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    reader, writer = os.pipe()
    parent = os.fork()
    if parent == 0:
        try:
            if os.fork() == 0:
                os.setsid()
                os.chdir(directory)
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                os.dup2(log, 1)
                os.dup2(log, 2)
                os.write(writer, _own_id().encode())
                become_supervisor(name, argv)
        finally:
            os._exit(0)
    os.close(writer)
    os.close(log)
    os.waitpid(parent, 0)
    with open(reader) as pipe:  # it closes when the supervisor starts, so the job is listed by the time we return
        return pipe.read()


def become_supervisor(name: str, argv: Sequence[str]) -> NoReturn:
    """Replace this process, which must lead its session, with the supervisor of a new job."""
    job = _own_id()
    environment = {**os.environ, marks.JOB: job, marks.HOST: os.uname().nodename}
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and the job would inherit that
        signal.signal(number, signal.SIG_DFL)
    os.execve("/bin/sh", [marks.SUPERVISOR, "-c", _SUPERVISOR, marks.SUPERVISOR, name, *argv], environment)


def _own_id() -> str:
    return f"{os.getpid()}-{proc.start_time(os.getpid())}"
