# SPDX-License-Identifier: GPL-3.0-or-later
"""What a person wants to know of a Slurm job beyond its state: its size, its limit and how it ended."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...decide.runs import Run
from ...errors import SchedulerError
from ...node.commands import Command
from ..base import Ending, Job, Outcome, Selector, State, parse_tasks
from ..units import clock_seconds
from . import squeue

FIELDS = (*squeue.FIELDS, "NumCPUs", "TimeLimit", "WorkDir", "exit_code", "Dependency")

_REASON = FIELDS.index("Reason")
# Not aftercorr, under which each task waits for another.
_AWAITED = re.compile(r"after(?:any|ok|notok)?:(\d+(?:_\d+)?)(?:_\*|\+\d+)?\(unfulfilled")
_OUTCOMES = {
    "COMPLETED": Outcome.COMPLETED,
    "CANCELLED": Outcome.CANCELLED,
    **dict.fromkeys(("TIMEOUT", "DEADLINE"), Outcome.TIMEOUT),
    **dict.fromkeys(("OUT_OF_MEMORY", "PREEMPTED", "NODE_FAIL"), Outcome.KILLED),
    **dict.fromkeys(("FAILED", "BOOT_FAIL"), Outcome.FAILED),
}


def job(row: Sequence[str]) -> Job:
    """A row of FIELDS."""
    brief = squeue.job(row)
    cpus, limit, directory, code, dependency = row[len(squeue.FIELDS) :]
    return brief._replace(
        slots=int(cpus) if cpus.isdigit() else 0,
        time_limit=clock_seconds(limit),
        directory=directory,
        reason=row[_REASON] if brief.state in (State.PENDING, State.HELD) and row[_REASON] != "None" else "",
        # With a question mark, any one of the conditions will do.
        after=() if "?" in dependency else tuple(_AWAITED.findall(dependency)),
        ending=None if brief.alive else _ending(brief.native_state, code),
    )


def _ending(state: str, code: str) -> Ending:
    """`code` is STATUS:SIGNAL or, from an older squeue, the two as wait() packs them."""
    outcome = _OUTCOMES.get(state, Outcome.UNKNOWN)
    first, colon, second = code.partition(":")
    if not (first + second).isdigit():
        return Ending(outcome)
    status, signal = (int(first), int(second)) if colon else (int(first) >> 8 & 255, int(first) & 127)
    # A job that was cancelled before it started has a code of 0, which must not read as success.
    return Ending(outcome, 128 + signal if signal else status or (0 if outcome is Outcome.COMPLETED else None))


def accounts(selectors: Sequence[Selector]) -> Command:
    numbers = ",".join(dict.fromkeys(selector.number for selector in selectors))
    layout = "--format=JobID,JobIDRaw,User,State,ExitCode"
    return squeue.command("sacct", "--allocations", "--noheader", "--parsable2", f"--jobs={numbers}", layout)


def parse_accounts(text: str) -> list[Job]:
    jobs = []
    for line in text.splitlines():
        try:
            shown, raw, owner, words, code = line.split("|")
            number, _, spans = shown.partition("+")[0].partition("_")
            tasks = parse_tasks(spans.strip("[]").partition("%")[0]) if spans else ()
        except ValueError as error:
            raise SchedulerError(f"a row from sacct cannot be read ({error})") from None
        state = words.partition(" ")[0]  # CANCELLED by 1000
        run, ending = Run("slurm", raw), _ending(state, code)
        jobs.append(Job(shown, number, run, "", owner, State.ENDED, state, tasks, ending=ending))
    return jobs
