# SPDX-License-Identifier: GPL-3.0-or-later
"""What Maui makes of a Torque or PBS server's jobs and nodes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...errors import SchedulerError
from ...node.commands import Command
from ...schedulers import pbs, torque
from ...schedulers.base import Job, Scheduler
from ...schedulers.xml_reply import elements

_SIZE = re.compile(r"(\d+)([kmgt]?)([bw]?)", re.IGNORECASE)
_PER_TASK = {
    "mem_mb_per_task": ("pmem", "mem"),
    "swap_mb_per_task": ("pvmem", "vmem"),
    "disk_mb_per_task": ("file", ""),
}
_WAITING = {"W": "its start time is ahead", "T": "being moved"}


def observe(scheduler: Scheduler) -> tuple[list[Job], dict[str, dict[str, Any]], dict[str, int]]:
    """The jobs, what Maui reads from each beyond a plain listing, and the cluster's totals."""
    if scheduler.name == "torque":
        text = scheduler.ask(Command(["qstat", "-x", "-t"]))
        jobs, records = torque.parse_listing(text), _torque_jobs(text)
        nodes = _torque_nodes(scheduler.ask(Command(["pbsnodes", "-x"])))
    else:
        text = scheduler.ask(Command(["qstat", "-f", "-t"], {"TZ": "UTC", "LC_ALL": "C"}))
        jobs, records = pbs.parse_listing(text), pbs.records(text)
        nodes = _pbs_nodes(scheduler.ask(Command(["pbsnodes", "-av"])))
    try:
        details = {fields["Job_Id"]: _details(fields) for fields in records}
        totals = [sum(column) for column in zip((0, 0, 0, 0), *nodes)]
    except ValueError as error:
        raise SchedulerError(f"a job or a node in {scheduler.name}'s listing cannot be read ({error})") from None
    return jobs, details, dict(zip(("procs", "mem_mb", "swap_mb", "disk_mb"), totals))


def _torque_jobs(xml: str) -> Iterable[dict[str, str]]:
    for row in elements(xml, "Job", ("Data",)) if xml.strip() else ():
        resources = {f"Resource_List.{child.tag}": child.text or "" for child in row.iterfind("Resource_List/*")}
        yield {**{child.tag: (child.text or "").strip() for child in row}, **resources}


def _torque_nodes(xml: str) -> Iterable[tuple[int, ...]]:
    for node in elements(xml, "Node", ("Data",), "pbsnodes"):
        status = dict(re.findall(r"(\w+)=([^,]*)", node.findtext("status", "")))
        # Maui's swap is memory and swap together, and size is free:total.
        sizes = (status.get("physmem", ""), status.get("totmem", ""), status.get("size", "").rpartition(":")[2])
        yield int(node.findtext("np", "1")), *map(megabytes, sizes)


def _pbs_nodes(text: str) -> Iterable[tuple[int, ...]]:
    for node in re.split(r"\n(?=\S)", text):
        has = dict(re.findall(r"^\s+resources_available\.(\w+) = (\S+)", node, re.MULTILINE))
        count = has.get("ncpus", "")  # a vnode may point to another's, as @name
        yield int(count) if count.isdigit() else 0, megabytes(has.get("mem", "")), megabytes(has.get("vmem", "")), 0


def megabytes(text: str) -> int:
    """A PBS size as Maui reads it: a bare number is kilobytes, and nothing is less than a megabyte."""
    match = _SIZE.match(text)
    if not match or not int(match[1]):
        return 0
    prefix, unit = match[2].lower(), match[3].lower()
    power = " kmgt".index(prefix) if prefix else int(not unit)
    return max(1, int(match[1]) * (8 if unit == "w" else 1) << 10 * power >> 20)


def _details(fields: Mapping[str, str]) -> dict[str, Any]:
    asked = {name.partition(".")[2]: value for name, value in fields.items() if name.startswith("Resource_List.")}
    extension = re.search(r"\bQOS:([^;,\s]+)", fields.get("x", ""), re.IGNORECASE)
    queued, eligible = (int(pbs.epoch(fields[name])) if name in fields else 0 for name in ("qtime", "etime"))
    return {
        "ineligible": _WAITING.get(fields.get("job_state", "")),
        "group": fields.get("egroup") or re.split("[,@]", fields.get("group_list", ""))[0],
        "account": fields.get("Account_Name"),
        "qos": asked.get("qos") or (extension and extension[1]),
        "submit_time": queued,
        "system_queue_time": max(queued, eligible),
        "requests": _requests(asked),
    }


def _requests(asked: Mapping[str, str]) -> list[dict[str, int]]:
    requests = []
    if "select" in asked:  # 2:ncpus=4:mem=8gb+1:ncpus=1, where a chunk is a task
        for chunk in asked["select"].split("+"):
            first, each = chunk.partition(":")[0], dict(re.findall(r"(\w+)=([^:]*)", chunk))
            number = int(first) if first.isdigit() else 1
            sizes = {key: megabytes(each.get(whole or own, "")) for key, (own, whole) in _PER_TASK.items()}
            requests.append({"nodes": number, "tasks": number, "procs_per_task": int(each.get("ncpus", 1)), **sizes})
        return requests
    for piece in filter(None, asked.get("nodes", "").split("+")):  # 2:ppn=4:fast+node7:ppn=1
        first, density = piece.partition(":")[0], re.search(r":ppn=(\d+)", piece)
        number = int(first) if first.isdigit() else 1
        requests.append({"nodes": number, "tasks": number * (int(density[1]) if density else 1)})
    if "ncpus" in asked and sum(request["tasks"] for request in requests) <= 1:
        requests = [{"nodes": 1, "tasks": 1, "procs_per_task": int(asked["ncpus"])}]
    requests = requests or [{"tasks": int(asked.get("procs", 1))}]
    # A limit for the whole job is divided among the tasks of the first request, and the others copy it.
    tasks = requests[0]["tasks"] or 1
    sizes = {
        key: max(megabytes(asked.get(own, "")), megabytes(asked.get(whole, "")) // tasks)
        for key, (own, whole) in _PER_TASK.items()
    }
    return [{**request, **sizes} for request in requests]
