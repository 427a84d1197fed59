# SPDX-License-Identifier: GPL-3.0-or-later
"""Submitting to `local`: the job script starts at once, in the background or on the caller's terminal."""

from __future__ import annotations

import os
import signal

from ..errors import SchedulerError
from ..node.commands import Command
from ..node.marks.local import JOB
from . import attached, local
from .description import Description
from .dialect import REQUESTS, Accepted, Dialect, Files, Option


class Shell(Dialect):
    job_variable = JOB
    lacks = REQUESTS - {"walltime", "interactive"}
    plain = r".*"
    packs = False

    def options(self, job: Description, files: Files) -> list[Option]:
        return []

    def check(self, job: Description) -> None:
        super().check(job)
        if job.nodes > 1:
            raise self.cannot(f"use {job.nodes} nodes", "It has only this host, so leave per_node out.")

    def carries_environment(self, job: Description) -> bool:
        return True

    def limited(self, job: Description, command: str) -> str:
        if not job.walltime:
            return super().limited(job, command)
        # Without --foreground the command would get a process group of its own, which a delete would miss. With it,
        # timeout signals only its child. So we signal the group, if it is the job's and not that of a run by hand.
        timed = f"timeout --foreground --kill-after=10 {job.walltime} {command}"
        in_time = f"((status != 124 && status != 137 || SECONDS < {job.walltime}))"
        rest = f'{in_time} || [ $PPID != "${{{JOB}%-*}}" ] || kill 0'
        return f"trap : TERM INT && {{ {timed}; status=$?; {rest}; exit $status; }}"

    def command(self, job: Description, files: Files, script: str) -> Command:
        return Command(["/bin/bash", files.name("sh")])

    def submit(self, job: Description, files: Files, script: str) -> Accepted:
        started = local.start(job.name, self.command(job, files, script).argv, files.path("output"), files.directory)
        if not started:
            raise SchedulerError("this host could not start another process")
        return Accepted(started)

    def attend(self, job: Description, files: Files, script: str) -> int:
        if not job.command:  # a shell needs the terminal's session, which a supervisor would leave
            return super().attend(job, files, script)
        supervisor = os.fork()
        if supervisor == 0:
            try:
                os.setsid()
                os.chdir(files.directory)
                local.become_supervisor(job.name, self.command(job, files, script).argv)
            finally:
                os._exit(127)
        # The terminal does not reach another session. Until we have waited, the group's id is still ours.
        with attached.on_interrupt(lambda: os.killpg(supervisor, signal.SIGINT)):
            os.waitid(os.P_PID, supervisor, os.WEXITED | os.WNOWAIT)
        return attached.shell_status(os.waitstatus_to_exitcode(os.waitpid(supervisor, 0)[1]))
