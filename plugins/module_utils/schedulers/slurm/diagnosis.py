# SPDX-License-Identifier: GPL-3.0-or-later
"""Put Slurm's reasons for a job's wait into words."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping

from ... import hostlist
from ...errors import SchedulerError
from ...text import count
from ..base import Job
from ..reader import Diagnosis, Lack
from ..units import clock, clock_seconds
from . import Slurm, policies, requests, squeue

FIELDS = ("JobArrayID", "Dependency", "StartTime", "tres-alloc", "SchedNodes", "ReqNodes")

_WAITS = {
    "Priority": "At the last scheduling run, other jobs came before it",
    "Resources": "It waits for running jobs to free what it needs",
    "JobHeldUser": "It has a hold from its owner; `scontrol release {job}` releases it",
    "JobHeldAdmin": "It has a hold from an administrator; `scontrol release {job}` releases it",
    "Dependency": "It depends on other jobs: {after}",
    "BeginTime": "Its start time is ahead",
    "JobArrayTaskLimit": "As many of its tasks are running as the array allows at once",
    "Licenses": "It waits for a licence",
    "Reservation": "Its reservation has not begun, or has no room",
    "ReqNodeNotAvail": "A node that it needs is down, drained or reserved",
    "PartitionDown": "Its partition is down",
    "PartitionInactive": "Its partition is inactive",
    "PartitionNodeLimit": "Too few of its partition's nodes are in service",
}
_NEVER = {
    "DependencyNeverSatisfied": "a job that it depends on ended in the wrong way: {after}",
    "PartitionConfig": "its partition has no set of nodes that offers it",
    "BadConstraints": "no set of nodes meets its constraints",
    "PartitionTimeLimit": "its time limit is above its partition's",
    "InvalidAccount": "its account is not valid",
    "InvalidQOS": "its QOS is not valid",
    "AccountNotAllowed": "its partition does not allow its account",
    "QOSNotAllowed": "its partition does not allow its QOS",
    "MaxMemPerLimit": "it asks for more memory than a CPU or a node may have",
}
_LIMIT_ON_ONE_JOB = re.compile(r"(?:QOS|Assoc)(?:Max\w*Per(?:Job|Node)|Min)")


def diagnose(slurm: Slurm, job: Job) -> Diagnosis:
    listing = squeue.Listing(FIELDS)
    rows = [row for row in listing.rows(slurm.ask(listing.command(f"--jobs={job.run.job}"))) if row[0] == job.id]
    if not rows:
        raise SchedulerError(f"job {job.id} changed while it was being asked about; ask again")
    _, after, start, totals, planned, asked = rows[0]
    found = explain(job, after, start, requests.fewest_nodes(totals), policies.read_partitions(slurm))
    nodes = next((each for each in (planned, asked) if each not in ("", "(null)")), "")
    return found._replace(hosts=hostlist.expand(nodes) if nodes else ())


def explain(job: Job, after: str, start: str, nodes: int, partitions: policies.Partitions) -> Diagnosis:
    """`after` and `start` are squeue's Dependency and StartTime."""
    code, names = job.reason.partition(",")[0], job.queue.split(",")
    never = _why_never(job, code, after, nodes, partitions)
    sentences = _reason_in_words(job, code, after, bool(never))
    if after != "(null)" and not code.startswith("Dependency"):
        sentences.append(f"It also depends on other jobs: {after}.")
    if never:
        sentences.append(f"Its request can never be met as things are set up: {never}. Change it, or cancel it.")
        return Diagnosis(sentences, True, names)
    expected = float(start) if start.isdigit() else None
    if expected and code == "BeginTime":
        sentences.append(f"It may not start before {time.strftime('%F %T %Z', time.localtime(expected))}.")
    # Only Resources shows that Slurm has tried the request against its nodes.
    return Diagnosis(sentences, False if code == "Resources" else None, names, _lack(code), start=expected)


def _why_never(job: Job, code: str, after: str, nodes: int, partitions: policies.Partitions) -> str:
    names = job.queue.split(",")
    # A QOS can lift a partition's limits, so they count only when Slurm blames the partition.
    is_partitions_fault = code.startswith("Partition")
    misfits = [_misfit(job, nodes, name, partitions.get(name, {}), is_partitions_fault) for name in names]
    if all(misfits):
        return "; ".join(misfits) + (f" ({job.reason})" if is_partitions_fault else "")
    if code in _NEVER and (len(names) == 1 or code.startswith("Dependency")):  # another partition may take it
        return f"{_NEVER[code].format(after=after)} ({job.reason})"
    if _LIMIT_ON_ONE_JOB.match(code):
        return f"it is outside a limit on a single job ({job.reason})"
    return ""


def _reason_in_words(job: Job, code: str, after: str, is_never: bool) -> list[str]:
    if code in _WAITS and not (is_never and code.startswith("Partition")):
        return [f"{_WAITS[code].format(job=job.id.partition('_[')[0], after=after)} ({job.reason})."]
    if is_never:
        return []
    if code.startswith(("QOS", "Assoc")):
        return [f"It has reached a limit of its {'QOS' if code[0] == 'Q' else 'association'} ({job.reason})."]
    return [f"The scheduler says: {job.reason}." if code else "The scheduler has not looked at it yet."]


def _lack(code: str) -> Lack | None:
    if code in ("Resources", "Priority") or code.startswith("Nodes required for job"):
        return Lack.ROOM
    if code.startswith(("AssocMax", "QOSMax")) and "Account" not in code:
        return Lack.ALLOWANCE
    return None


def _misfit(job: Job, nodes: int, name: str, partition: Mapping[str, str], with_limits: bool) -> str:
    """Why a job cannot fit a partition even if that is empty and all of its nodes are up."""
    sizes = {key: int(value) for key, value in partition.items() if value.isdigit()}
    if nodes > sizes.get("TotalNodes", nodes):
        return f"it needs {count(nodes, 'node')}, and {name} has {sizes['TotalNodes']}"
    if job.slots > sizes.get("TotalCPUs", job.slots):
        return f"it needs {job.slots} CPUs, and {name} has {sizes['TotalCPUs']}"
    fewest, most = sizes.get("MinNodes", 0), sizes.get("MaxNodes", nodes)
    if with_limits and not fewest <= nodes <= most:
        bound = f"at most {most}" if nodes > most else f"at least {fewest}"
        return f"it needs {count(nodes, 'node')}, and a job in {name} has {bound}"
    longest = clock_seconds(partition.get("MaxTime", "UNLIMITED"))
    if with_limits and longest and job.time_limit and job.time_limit > longest:
        return f"it asks for {clock(job.time_limit)}, and {name} allows {clock(longest)}"
    return ""
