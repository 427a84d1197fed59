# SPDX-License-Identifier: GPL-3.0-or-later
"""Which runs held which hosts, from sacct."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ... import hostlist
from ...decide.runs import Run
from ...errors import SchedulerError, UsageError
from ...node.commands import Command
from ..base import Job, State, parse_tasks
from . import squeue

# None of these is a user's own text, so none can hold the separator.
_FIELDS = "JobID,JobIDRaw,User,UID,State,NodeList,Submit,Start,End"
_EARLIEST = 1_000_000  # sacct takes no smaller number for a time


def command(since: float, until: float, owner: str | None, numbers: Sequence[str]) -> Command:
    """Without --duplicates, sacct shows only the last run of a requeued job."""
    return squeue.command(
        *("sacct", "--local", "--allocations", "--duplicates", "--noheader", "--parsable2", f"--format={_FIELDS}"),
        f"--starttime=uts{max(math.floor(since), _EARLIEST)}",
        f"--endtime=uts{max(math.ceil(until), _EARLIEST)}",
        f"--user={owner}" if owner else "--allusers",
        *([f"--jobs={','.join(numbers)}"] if numbers else []),
    )


def parse(text: str) -> list[Job]:
    """The rows that ever had hosts."""
    try:
        return [job for line in text.splitlines() if (job := _run(line))]
    except (ValueError, UsageError) as error:
        raise SchedulerError(f"a row from sacct cannot be read ({error})") from None


def _run(line: str) -> Job | None:
    shown, raw, owner, uid, words, nodes, submitted, started, ended = line.split("|")
    if not started.isdigit() or nodes in ("None assigned", ""):
        return None
    number, _, task = shown.partition("+")[0].partition("_")
    return Job(
        id=shown,
        number=number,
        run=Run("slurm", raw),
        name="",
        owner=owner,
        state=State.ENDED if ended.isdigit() else State.RUNNING,
        native_state=words.partition(" ")[0],  # CANCELLED by 1000
        tasks=parse_tasks(task) if task.isdigit() else (),
        uid=int(uid),
        hosts=tuple(hostlist.expand(nodes)),
        submitted=float(submitted),
        started=float(started),
        ended=float(ended) if ended.isdigit() else None,
    )
