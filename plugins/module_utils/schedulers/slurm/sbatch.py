# SPDX-License-Identifier: GPL-3.0-or-later
"""Submitting to Slurm, with sbatch or salloc."""

from __future__ import annotations

import shlex

from ...node.commands import Command
from ..description import Description
from ..dialect import Accepted, Dialect, Files, Option, given
from ..units import clock

_EVENTS = {"start": "BEGIN", "end": "END", "fail": "FAIL"}
_ALLOCATED = r"salloc: (?:Granted|Pending) job allocation (?P<id>\d+)"


class Sbatch(Dialect):
    prefix = "#SBATCH"
    reply = r"(?:Submitted batch job|salloc: \w+ job allocation) (?P<id>\d+)(?: on cluster (?P<cluster>\S+))?"
    bare_reply = r"(?P<id>\d+)(?:;(?P<cluster>\S+))?"
    job_variable = "SLURM_JOB_ID"
    array_variable = "SLURM_ARRAY_JOB_ID"
    task_variable = "SLURM_ARRAY_TASK_ID"
    array_option = r"-a|--ar"
    lacks = frozenset({"parallel_environment"})
    plain = r".*"

    def options(self, job: Description, files: Files) -> list[Option]:
        batch = not (job.interactive or job.allocate)
        if job.array and not batch:
            raise self.cannot("run an array under salloc")
        conditions = [
            f"{kind}:{text}"
            for kind, ids in (("afterany", job.after), ("afterok", job.after_ok))
            for text in self.dependencies(ids)
        ]
        output = files.name("output") + (".%a" if job.array else "")
        return given(
            (True, f"--job-name={job.name}"),
            (True, f"--ntasks={job.processes}"),
            (job.per_node, f"--nodes={job.nodes}"),
            (job.per_node, f"--ntasks-per-node={job.per_node}"),
            (job.walltime, f"--time={clock(job.walltime)}"),
            (job.memory, f"--mem={job.memory}M"),
            (job.memory_per_process, f"--mem-per-cpu={job.memory_per_process}M"),
            (job.gpus, f"--gres=gpu:{job.gpus}"),
            (job.queue, f"--partition={job.queue}"),
            (job.account, f"--account={job.account}"),
            (job.constraint, f"--constraint={job.constraint}"),
            (job.exclusive, "--exclusive"),
            (job.mail, f"--mail-type={','.join(_EVENTS[event] for event in job.mail)}"),
            (job.email, f"--mail-user={job.email}"),
            (job.array, f"--array={job.array and job.array.spans() + job.array.throttle}"),
            (conditions, f"--dependency={','.join(conditions)}"),
            (batch, f"--output={'/dev/null' if self.writes_own_output(files) else output}"),
            (batch, "--open-mode=append"),
        )

    def writes_own_output(self, files: Files) -> bool:
        # Slurm reads the whole path as a pattern, the working directory included.
        return "%" in files.directory or "\\" in files.directory

    def carries_environment(self, job: Description) -> bool:
        return True

    def preamble(self, job: Description) -> list[str]:
        # After sbatch --export, srun would keep what the script exports from the ranks.
        return ["unset SLURM_EXPORT_ENV"] if job.environment or job.array else []

    def quote(self, word: str) -> str:
        # sbatch takes a backslash as an escape even inside quotes.
        return shlex.quote(word.replace("\\", "\\\\"))

    def command(self, job: Description, files: Files, script: str) -> Command:
        # SBATCH_PARTITION and its like beat a directive, and only the command line beats them.
        arguments = self.arguments(job, files)
        if job.interactive or job.allocate:
            # The script runs on this host, where nothing else would end it when the job is deleted or out of time.
            ending = [] if job.interactive else ["--kill-command=TERM"]
            return Command(["salloc", *ending, *arguments, "/bin/bash", files.name("sh")])
        return Command(["sbatch", *arguments, files.name("sh")])

    def submit(self, job: Description, files: Files, script: str) -> Accepted:
        if not job.allocate:
            return super().submit(job, files, script)
        from .. import attached

        command, timeout = self.command(job, files, script), self.scheduler.head.timeout
        output = attached.in_background(command, files.directory, files.path("output"), _ALLOCATED, timeout)
        return self.read_reply("salloc", output)
