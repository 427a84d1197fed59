# SPDX-License-Identifier: GPL-3.0-or-later
"""Read what each Slurm job asks for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

from ..queue_state import Entry, Row, Wait, row_of
from ..reader import final_usage
from . import details

# squeue's name for each part of a request, and sbatch's. It already writes each time and size in one way.
_OPTIONS = {
    "Partition": "partition",
    "QOS": "qos",
    "MaxNodes": "nodes",
    "NumTasks": "ntasks",
    "cpus-per-task": "cpus-per-task",
    "NTPerNode": "ntasks-per-node",
    "MinCpus": "mincpus",
    "sct": "extra-node-info",
    "TimeLimit": "time",
    "MinMemory": "mem",
    "MinTmpDisk": "tmp",
    "tres-per-job": "tres-per-job",
    "tres-per-node": "tres-per-node",
    "tres-per-socket": "tres-per-socket",
    "tres-per-task": "tres-per-task",
    "cpus-per-tres": "cpus-per-tres",
    "mem-per-tres": "mem-per-tres",
    "Feature": "constraint",
    "Licenses": "licenses",
    "Reservation": "reservation",
    "ReqNodes": "nodelist",
    "OverSubscribe": "oversubscribe",
    "Contiguous": "contiguous",
}
_OWN = ("GroupName", "Account", "PriorityLong", "Nice", "Dependency")
FIELDS = (*details.FIELDS, *_OWN, *_OPTIONS, "tres-alloc")
FIELDS_WITH_EXCLUSIVE = (*FIELDS[:-1], "Exclusive", "tres-alloc")

_IDENTITY = itemgetter(
    *map(FIELDS.index, ("JobArrayID", "ArrayJobID", "ArrayTaskID", "Name", "UserName", "SubmitTime"))
)
_STATE = itemgetter(*map(FIELDS.index, ("State", "Reason", "ArrayTaskID")))
_NOTHING = frozenset(("", "0", "N/A", "(null)", "*:*:*", "OK", "UNLIMITED", "NOT_SET", "Partition_Limit"))
_ONE_BY_DEFAULT = ("nodes", "ntasks", "cpus-per-task")


def rows(listing: Iterable[Sequence[str]]) -> Iterator[Row]:
    """Rows of FIELDS. A flood of jobs shares its request and its state, so each of those is read only once."""
    requests: dict[tuple[str, ...], tuple[str, ...]] = {}
    waits: dict[tuple[str, ...], tuple[Wait, ...]] = {}
    own, asked = len(details.FIELDS), len(details.FIELDS) + len(_OWN)
    for cells in listing:
        shown, array, tasks, name, owner, submitted = _IDENTITY(cells)
        group, account, priority, nice, after = cells[own:asked]
        key, state = tuple(cells[asked:]), _STATE(cells)
        entry = Entry(
            id=shown if tasks == "N/A" else array,  # each part of a heterogeneous job has a request of its own
            name=name,
            owner=owner,
            request=requests.get(key) or requests.setdefault(key, _request(key)),
            group=group,
            project="" if account == "(null)" else account,
            array=tasks != "N/A",
            waiting=waits.get(state, ()),
            submitted=float(submitted) if submitted.isdigit() else None,
            priority=float(priority) if priority.isdigit() else None,
            nice=int(nice) if nice.lstrip("-").isdigit() else 0,
            after="" if after == "(null)" else after,
        )
        if entry.waiting:
            yield Row(entry)
        else:
            job = details.job(cells[:own])
            row = row_of(job, entry, final_usage(job), raw_id=job.run.job)
            waits[state] = row.entry.waiting
            yield row


def _request(cells: Sequence[str]) -> tuple[str, ...]:
    *values, totals = cells
    asked = dict(zip([*_OPTIONS.values(), "exclusive"], values))
    if asked.get("exclusive") == "NO":
        del asked["exclusive"]
    if (fewest := str(fewest_nodes(totals))) != asked["nodes"]:
        asked["nodes"] = f"{fewest}-{asked['nodes']}"
    # squeue's own count of CPUs changes when the scheduler first looks at a job.
    asked["cpus"] = "".join(re.findall(r"\bcpu=([^,]+)", totals))
    implied = {"cpus": "ntasks", "mincpus": "cpus-per-task"}
    for option in [option for option, other in implied.items() if asked[option] == asked[other]]:
        del asked[option]
    # Only the total tells memory for each CPU from memory for each node.
    if asked["mem"] not in _NOTHING and (total := re.search(r"\bmem=([^,]+)", totals)) and total[1] != asked["mem"]:
        asked["mem-total"] = total[1]
    request = [f"partition={name}" for name in sorted(asked.pop("partition").split(","))]
    for option, value in asked.items():
        if value not in _NOTHING and not (value == "1" and option in _ONE_BY_DEFAULT):
            request.append(f"{option}={_in_order(option, value)}")
    return tuple(request)


def fewest_nodes(totals: str) -> int:
    """From tres-alloc. For a waiting job, squeue's count of nodes may be the top of its range, or an estimate."""
    found = re.search(r"\bnode=(\d+)(K?)", totals)
    return int(found[1]) * (1024 if found[2] else 1) if found else 1


def _in_order(option: str, value: str) -> str:
    if option == "constraint":  # order means nothing while there is only one kind of operator
        operators = set(re.findall(r"[&|\[(,]", value))
        return min(operators).join(sorted(re.split(r"[&|]", value))) if operators in ({"&"}, {"|"}) else value
    if option in ("licenses", "qos") or "tres" in option:
        return ",".join(sorted(item.removesuffix(":1") for item in value.split(",")))
    return value
