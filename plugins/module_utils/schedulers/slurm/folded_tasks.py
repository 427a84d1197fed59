# SPDX-License-Identifier: GPL-3.0-or-later
"""Find the requeued tasks that squeue has folded into their array's row.

Such a task has a raw id of its own, which is all that its earlier run's processes carry. Since 23.02, squeue shows that
id only with --array, and that gives a row for every waiting task as well. So those rows are kept as short as can be.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...node.commands import Command
from ..base import Job, State
from . import squeue


def waiting_arrays(jobs: Sequence[Job]) -> list[str]:
    """The arrays that have a row into which tasks may have been folded."""
    return [job.number for job in jobs if "_[" in job.id and job.state in (State.PENDING, State.HELD)]


def raw_ids(numbers: Sequence[str]) -> Command:
    """Lists the raw id of each task of these arrays."""
    options = ("--all", "--local", "--noheader", "--states=all", "--array", "--format=%A")
    return squeue.command("squeue", *options, f"--jobs={','.join(numbers)}")


def unfolded(jobs: Sequence[Job], tasks: Sequence[Job]) -> list[Job]:
    """The listing with a row for each of `tasks`, which are taken out of their arrays' rows."""
    rows = []
    for job in jobs:
        indices = {task.tasks[0].start for task in tasks if task.number == job.number and task.tasks}
        rows.append(_without(job, indices) if indices and "_[" in job.id else job)
    return [*rows, *tasks]


def _without(job: Job, indices: set[int]) -> Job:
    spans: list[range] = []
    for index in (index for span in job.tasks for index in span if index not in indices):
        if spans and spans[-1].stop == index:
            spans[-1] = range(spans[-1].start, index + 1)
        else:
            spans.append(range(index, index + 1))
    text = ",".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)
    _, percent, limit = job.id.rstrip("]").partition("%")
    return job._replace(id=f"{job.number}_[{text}{percent}{limit}]", tasks=tuple(spans))
