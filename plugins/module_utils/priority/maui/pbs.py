# SPDX-License-Identifier: GPL-3.0-or-later
"""What Maui makes of a Torque or PBS server's jobs and nodes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ...errors import SchedulerError
from ...schedulers import pbs, torque
from ...schedulers.base import Job, Scheduler
from ...schedulers.units import clock_seconds
from .policy import Policy

_SIZE = re.compile(r"(\d+)([kmgt]?)([bw]?)", re.IGNORECASE)
_PER_TASK = {
    "mem_mb_per_task": ("pmem", "mem"),
    "swap_mb_per_task": ("pvmem", "vmem"),
    "disk_mb_per_task": ("file", ""),
}
_WAITING = {"W": "its start time is ahead", "T": "being moved", "H": "held"}
_LEAST_SWAP = 10


def observe(scheduler: Scheduler, policy: Policy) -> tuple[list[Job], dict[str, dict[str, Any]], dict[str, int]]:
    """The jobs, what Maui reads from each beyond a plain listing, and the cluster's totals."""
    if scheduler.name == "torque":
        text, nodes = scheduler.ask_all([torque.LISTING, torque.NODES])
        jobs, records, sizes = torque.parse_listing(text), torque.records(text), _torque_nodes(nodes)
    else:
        text, nodes = scheduler.ask_all([pbs.LISTING, pbs.NODES])
        jobs, records, sizes = pbs.parse_listing(text), pbs.records(text), _pbs_nodes(nodes)
    try:
        details = {fields["Job_Id"]: _details(fields, policy) for fields in records}
        totals = [sum(column) for column in zip((0, 0, 0, 0), *sizes)]
    except ValueError as error:
        raise SchedulerError(f"a job or a node in {scheduler.name}'s listing cannot be read ({error})") from None
    return jobs, details, dict(zip(("procs", "mem_mb", "swap_mb", "disk_mb"), totals))


def _torque_nodes(xml: str) -> Iterable[tuple[int, ...]]:
    for node in torque.node_elements(xml):
        status = dict(re.findall(r"(\w+)=([^,]*)", node.findtext("status", "")))
        # Maui's swap is memory and swap together, and size is free:total. It gives every node a little of each.
        memory = megabytes(status.get("physmem", "")) or 1
        swap = megabytes(status.get("totmem", "")) or max(_LEAST_SWAP, memory)
        yield int(node.findtext("np", "1")), memory, swap, megabytes(status.get("size", "").rpartition(":")[2]) or 1


def _pbs_nodes(text: str) -> Iterable[tuple[int, ...]]:
    for _, values in pbs.vnodes(text):
        count, memory, swap = (values.get(f"resources_available.{name}", "") for name in ("ncpus", "mem", "vmem"))
        # A vnode may point to another's resource, as @name.
        yield int(count) if count.isdigit() else 0, megabytes(memory), megabytes(swap), 0


def megabytes(text: str) -> int:
    """A PBS size as Maui reads it: a bare number is kilobytes, and nothing is less than a megabyte."""
    match = _SIZE.match(text)
    if not match or not int(match[1]):
        return 0
    prefix, unit = match[2].lower(), match[3].lower()
    power = " kmgt".index(prefix) if prefix else int(not unit)
    return max(1, int(match[1]) * (8 if unit == "w" else 1) << 10 * power >> 20)


def _details(fields: Mapping[str, str], policy: Policy) -> dict[str, Any]:
    asked = {name.partition(".")[2]: value for name, value in fields.items() if name.startswith("Resource_List.")}
    extension = re.search(r"\bQOS:([^;,\s]+)", fields.get("x", ""), re.IGNORECASE)
    queued, eligible = (int(pbs.epoch(fields[name])) if name in fields else 0 for name in ("qtime", "etime"))
    requests = _chunks(asked["select"]) if "select" in asked else _torque_requests(asked, policy)
    cpu_time = 0 if "walltime" in asked else int(clock_seconds(asked.get("cput", "")) or 0)
    return {
        "ineligible": _WAITING.get(fields["job_state"]) or _hold(fields, len(requests), policy),
        "maui_name": fields["Job_Id"].partition(".")[0],
        "group": fields.get("egroup") or re.split("[,@]", fields.get("group_list", ""))[0],
        "account": fields.get("Account_Name"),
        # Maui does not read Torque's resource qos.
        "qos": ("select" in asked and asked.get("qos")) or (extension and extension[1]),
        "submit_time": queued,
        "system_queue_time": max(queued, eligible),
        "requested_walltime": cpu_time // max(1, sum(request["tasks"] for request in requests)),
        "requests": requests,
    }


def _hold(fields: Mapping[str, str], requests: int, policy: Policy) -> str:
    """Why Maui would not consider a job that the server has as waiting."""
    if fields["job_state"] != "Q" or "Resource_List.select" in fields:
        return ""
    if fields.get("queue_type") == "R":
        return "in a routing queue"
    return "several kinds of node need ENABLEMULTIREQJOBS" if requests > 1 and not policy.several_requests else ""


def _chunks(select: str) -> list[dict[str, int]]:
    """PBS Pro's 2:ncpus=4:mem=8gb+1:ncpus=1, where a chunk is a task."""
    requests = []
    for chunk in select.split("+"):
        first, each = chunk.partition(":")[0], dict(re.findall(r"(\w+)=([^:]*)", chunk))
        number = int(first) if first.isdigit() else 1
        sizes = {key: megabytes(each.get(whole or own, "")) for key, (own, whole) in _PER_TASK.items()}
        requests.append({"nodes": number, "tasks": number, "procs_per_task": int(each.get("ncpus", 1)), **sizes})
    return requests


@dataclass
class _Request:
    tasks: int = 0
    per_node: int = 0  # 0 if the job does not say


def _torque_requests(asked: Mapping[str, str], policy: Policy) -> list[dict[str, int]]:
    """Maui knows nothing of procs=N, and makes one task of it."""
    requests, names_hosts = _nodes(asked.get("nodes", ""))
    # A limit for the whole job is divided among the tasks of the first request, and the others copy it.
    tasks = max(1, requests[0].tasks)
    if "ncpus" in asked:  # one task with that many processors, or that many tasks if the job has several nodes
        cpus = int(asked["ncpus"])
        if cpus > 1 and (int(asked.get("nodect", 1)) > 1 or requests[0].per_node > 1):
            requests[0], tasks = _Request(cpus, cpus), cpus
        else:
            return [{"nodes": 1, "tasks": 1, "procs_per_task": cpus, **_sizes(asked, 1)}]
    sizes = _sizes(asked, tasks)
    return [
        {"nodes": 0 if names_hosts else _node_count(request, policy), "tasks": max(1, request.tasks), **sizes}
        for request in requests
    ]


def _nodes(text: str) -> tuple[list[_Request], bool]:
    """The requests in 2:ppn=4:fast+node7+1, and whether it names hosts. Each count but the first begins a request."""
    requests = [_Request()]
    counted = names_hosts = False
    for piece in filter(None, text.split("+")):
        first, density = piece.partition(":")[0], re.search(r":ppn=(\d+)", piece)
        per_node = int(density[1]) if density else 0
        if first.isdigit():
            if counted:
                requests.append(_Request())
            requests[-1].per_node, counted = per_node, True
        else:
            names_hosts = True
        requests[-1].tasks += (int(first) if first.isdigit() else 1) * max(1, per_node)
    return requests, names_hosts


def _node_count(request: _Request, policy: Policy) -> int:
    """Maui may pack tasks as it likes, and so counts no nodes, unless ppn is above 1 or the site forbids packing."""
    if policy.exact_nodes or request.per_node > 1:
        return max(1, request.tasks // max(1, request.per_node))
    return 0


def _sizes(asked: Mapping[str, str], tasks: int) -> dict[str, int]:
    return {
        key: max(megabytes(asked.get(own, "")), megabytes(asked.get(whole, "")) // tasks)
        for key, (own, whole) in _PER_TASK.items()
    }
