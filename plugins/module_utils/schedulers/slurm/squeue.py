# SPDX-License-Identifier: GPL-3.0-or-later
"""Ask squeue in a way that hides nothing, and read its rows."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from ... import hostlist
from ...decide.runs import Run
from ...errors import SchedulerError, UsageError
from ...node.commands import Command
from ..base import Job, State, parse_tasks

FIELDS = (
    *("JobID", "JobArrayID", "ArrayJobID", "ArrayTaskID", "HetJobID", "Name", "UserName", "UserID", "State", "Reason"),
    *("Partition", "NodeList", "BatchHost", "SubmitTime", "StartTime", "RestartCnt", "TimeUsed", "EndTime"),
)

_STATES = {
    **dict.fromkeys(("PENDING", "REQUEUED", "REQUEUE_FED", "EXPEDITING"), State.PENDING),
    **dict.fromkeys(("REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"), State.HELD),
    **dict.fromkeys(("RUNNING", "CONFIGURING", "RESIZING", "SIGNALING"), State.RUNNING),
    **dict.fromkeys(("SUSPENDED", "STOPPED"), State.SUSPENDED),
    **dict.fromkeys(("COMPLETING", "STAGE_OUT"), State.ENDING),
    **dict.fromkeys(("COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED"), State.ENDED),
    **dict.fromkeys(("BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY"), State.ENDED),
    "REVOKED": State.UNKNOWN,  # another cluster of the federation has started it, and may still be running it
}


def command(*argv: str) -> Command:
    """A Slurm command with whole task lists, epoch times, and none of the variables that filter or redirect it."""
    # SQUEUE_ARRAY_UNIQUE gives a requeued task a row of its own, but only in 22.05: see folded_tasks.
    return Command(
        argv,
        env={"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0", "SQUEUE_ARRAY_UNIQUE": "1"},
        unset=("SQUEUE_", "SCANCEL_", "SINFO_", "SCONTROL_", "SPRIO_", "SSHARE_", "SACCT_", "SLURM_CLUSTERS"),
    )


class Listing:
    """One call of squeue. A job's name may hold any separator and a newline, so ours cannot be guessed."""

    def __init__(self, fields: Sequence[str], separator: str = "") -> None:
        self.fields = fields
        self.separator = separator or f"|{os.urandom(4).hex()}|"

    def command(self, *options: str) -> Command:
        return command("squeue", "--all", "--local", "--noheader", self._format(), *options)

    def of_nodes(self, *options: str) -> Command:
        """The same for sinfo, with a row for each node in each partition."""
        return command("sinfo", "--all", "--local", "--Node", "--noheader", self._format(), *options)

    def _format(self) -> str:
        return "--Format=" + ",".join(f"{field}:{self.separator}" for field in self.fields)

    def rows(self, text: str, program: str = "squeue") -> Iterator[list[str]]:
        *cells, rest = text.split(self.separator)
        width = len(self.fields)
        if len(cells) % width or rest != ("\n" if cells else ""):
            raise SchedulerError(f"{program}'s listing is cut short or is not what was asked for")
        for start in range(0, len(cells), width):
            row = cells[start : start + width]
            row[0] = row[0].removeprefix("\n")
            yield row


def job_with_sluid(row: Sequence[str]) -> Job:
    """A row of FIELDS and then Sluid."""
    return job(row)._replace(alias=row[len(FIELDS)])


def job(row: Sequence[str]) -> Job:
    """A row that begins with FIELDS."""
    raw, shown, array, tasks, leader, name, owner, uid, native, reason, partition, nodes, batch = row[:13]
    submitted, started, restarts, used, ended = row[13:18]
    state = _STATES.get(native, State.UNKNOWN)
    if state is State.PENDING and reason.startswith("JobHeld"):
        state = State.HELD
    waiting = state in (State.PENDING, State.HELD)
    requeuing = state is State.ENDING and restarts != "0" and used == "0:00"  # the time is the next run's
    has_ended = state is State.ENDED or (native == "COMPLETING" and not requeuing)
    try:
        hosts = hostlist.expand(nodes) if nodes else []
        return Job(
            id=shown,
            number=leader if leader.isdigit() else array,
            run=Run("slurm", str(int(raw))),
            name=name,
            owner=owner,
            state=state,
            native_state=native,
            tasks=() if tasks == "N/A" else parse_tasks(tasks.partition("%")[0]),
            uid=int(uid),
            queue=partition,
            hosts=tuple(sorted(hosts, key=lambda host: host != batch)),
            submitted=float(submitted),
            started=float(started) if started.isdigit() and not waiting else None,  # else it is an estimate
            ended=float(ended) if ended.isdigit() and has_ended else None,  # else it is the time limit
            restarts=int(restarts),
            requeuing=requeuing,
            notified=True,
            session=batch if not waiting and batch not in (*hosts, "n/a", "") else "",
        )
    except (ValueError, UsageError) as error:
        raise SchedulerError(f"squeue's row for job {raw!r} cannot be read ({error})") from None
