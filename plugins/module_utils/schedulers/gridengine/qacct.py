# SPDX-License-Identifier: GPL-3.0-or-later
"""How Grid Engine's finished jobs ended, from its accounting file."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...decide.runs import Run
from ...hosts.head import Head
from ...node.commands import Command
from ..base import Ending, Job, Outcome, Selector, State, parse_tasks

_KILLED = (37, 100)  # values of `failed`: over a limit, and ended by a signal


def history(head: Head, selectors: Sequence[Selector]) -> list[Job]:
    """qacct takes one job at a time, and fails for one that is not in the file yet."""
    numbers = list(dict.fromkeys(selector.number for selector in selectors))
    outputs = [head.run(Command(["qacct", "-j", number])) for number in numbers]
    return [job for output in outputs if output.status == 0 for job in parse(output.stdout)]


def parse(text: str) -> list[Job]:
    jobs = {}
    for record in re.split(r"^=+$", text, flags=re.MULTILINE):
        fields = dict(re.findall(r"^(\w+) +(\S+)", record, re.MULTILINE))
        # The tasks that qrsh starts on a parallel job's hosts have records of their own.
        if not fields.keys() >= {"jobnumber", "failed", "exit_status"} or fields.get("pe_taskid", "NONE") != "NONE":
            continue
        failed, status = int(fields["failed"]), int(fields["exit_status"])
        outcome = Outcome.FAILED if failed not in _KILLED else Outcome.TIMEOUT if _ran_out(record) else Outcome.KILLED
        ending = Ending(outcome, status or None) if failed else Ending.of(status)
        task = fields["taskid"] if fields.get("taskid", "").isdigit() else ""
        run = Run("gridengine", fields["jobnumber"], task)
        names = fields.get("jobname", ""), fields.get("owner", "")
        # The last record is the job's own: its ranks end before it does, and so did any earlier run.
        jobs[run] = Job(
            str(run), run.job, run, *names, State.ENDED, "", parse_tasks(task) if task else (), ending=ending
        )
    return list(jobs.values())


def _ran_out(record: str) -> bool:
    limit = re.search(r"^category .*\bh_rt=(\d+)", record, re.MULTILINE)
    used = re.search(r"^ru_wallclock +(\d+)", record, re.MULTILINE)
    return bool(limit and used and int(used[1]) + 1 >= int(limit[1]))
