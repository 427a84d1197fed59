# SPDX-License-Identifier: GPL-3.0-or-later
"""List ranks: ask the hosts, tie what they show to jobs, and select."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..decide.observation import Observation
from ..decide.snapshot import Snapshot
from ..decide.tracing import trace
from ..errors import JobwardenError, UsageError
from ..hostlist import Names, natural, same_host
from ..hosts.fleet import Fleet
from ..leftovers.end import Problem
from ..leftovers.observe import Observer
from ..leftovers.report import conclude
from ..leftovers.targets import Listing
from ..schedulers.base import Job, Scheduler
from ..text import count
from . import namespaces, nodes, trouble
from .namespaces import Member, Namespace, View

VERSION = 1
SAMPLE = 0.25


class Question(NamedTuple):
    jobs: Sequence[str] = ()
    namespace: str | None = None
    launcher: str | None = None  # PID or HOST:PID
    hosts: Sequence[str] | None = None
    daemons: bool = False
    nodes: bool = False
    sample: float = SAMPLE


def list_ranks(question: Question, scheduler: Scheduler, fleet: Fleet) -> dict[str, Any]:
    if question.launcher is not None and not re.fullmatch(r"(\S+:)?[0-9]{1,9}", question.launcher):
        raise UsageError(f"{question.launcher!r} is not a launcher. Write its pid, or HOST:PID.")
    if not 0 <= question.sample <= 60:
        raise UsageError("the sample must be from 0 to 60 seconds")
    head = scheduler.head
    fleet.use(scheduler)
    observer = Observer(scheduler, fleet)
    selectors = [scheduler.parse_id(text) for text in question.jobs]
    jobs = scheduler.jobs(selectors or None)
    chosen = [job for job in jobs if any(selector.covers(job) for selector in selectors)]
    all_listed = len({job.number for job in chosen}) >= len(selectors)
    hosts, everywhere = _hosts(question.hosts, scheduler, fleet, chosen if all_listed else [])
    hosts = [host for host in hosts if same_host(host, head.facts.hostname) or fleet.may_signal(host)]
    if not hosts and not chosen:
        raise JobwardenError("no hosts matched")

    request = {
        "operation": "ranks",
        "uids": [head.facts.uid] if head.facts.uid else None,
        "clusters": observer.clusters,
        "sample": question.sample,
    }
    sessions = {job.session for job in chosen if job.session and job.session not in hosts}
    requests = dict.fromkeys([*hosts, *sessions], request)
    views = _views(observer, requests, question.sample)
    notes = [
        f"{error}. A job's session runs there, so its ranks may not be tied to it." for error in fleet.disown(sessions)
    ]
    notes += [f"{scheduler.name} does not list job {s.id}." for s in selectors if not any(map(s.covers, chosen))]
    standings = trace(Observation({host: view.snapshot for host, view in views.items()})).processes
    rows = Listing(jobs)

    def job_of(space: Namespace) -> Job | None:
        ours = space.run and (space.run.scheduler, space.run.cluster) == (scheduler.name, "")
        return rows.find(space.run) if ours and space.run else None

    def is_selected(space: Namespace) -> bool:
        job, run = job_of(space), space.run
        by_job = any(
            s.covers(job) if job else run and run.scheduler == scheduler.name and s.names(run) for s in selectors
        )
        return (by_job or not selectors) and question.namespace in (None, space.name) and _started_by(space, question)

    spaces = sorted(filter(is_selected, namespaces.assemble(views, standings)), key=_order)
    users = head.users(*{space.uid for space in spaces})
    result: dict[str, Any] = {"version": VERSION, "scheduler": scheduler.name, "changed": False}
    result.update(namespaces=[], jobs=[], ranks=[], daemons=[])
    listed = {job.id: job for job in chosen}
    parts: dict[str, list[str]] = {}  # the hosts of all components of each heterogeneous job
    for part in (part for part in jobs if "+" in part.id):
        parts.setdefault(part.number, []).extend(part.hosts)
    for space in spaces:
        job = job_of(space)
        listed.update({job.id: job} if job else {})
        its_hosts = parts.get(job.number, job.hosts) if job else ()
        seen_whole = views.keys() >= set(its_hosts or everywhere or [""])
        _describe(result, space, job, users[space.uid], seen_whole, question.daemons)
    for job in listed.values():
        its = sum(space["ranks"] for space in result["namespaces"] if space["job"] == job.id)
        described = {"job": job.id, "name": job.name, "owner": job.owner, "state": job.state.value}
        result["jobs"].append({**described, "hosts": list(job.hosts), "ranks": its})
    result["nodes"] = nodes.table(scheduler, hosts, result["ranks"]) if question.nodes else []
    result["hosts"] = fleet.coverage()
    return _conclude(result, fleet, views, notes)


def _views(observer: Observer, requests: Mapping[str, Mapping[str, object]], sample: float) -> dict[str, View]:
    views: dict[str, View] = {}

    def receive(host: str, reply: Any) -> Snapshot:
        views[host] = View.decode(reply)
        return views[host].snapshot

    snapshots = observer.snapshots(requests, receive, sample)
    return {host: views[host]._replace(snapshot=snapshot) for host, snapshot in snapshots.items()}


def _hosts(
    named: Sequence[str] | None, scheduler: Scheduler, fleet: Fleet, jobs: Sequence[Job]
) -> tuple[list[str], list[str]]:
    """Where to look, and all of the scheduler's hosts if it had to be asked. A launcher may run on the head."""
    if jobs and all(job.alive and scheduler.lists_every_host(job) for job in jobs):
        return list(dict.fromkeys(host for job in jobs for host in job.hosts)), []
    everywhere = scheduler.hosts()
    names = Names(everywhere)
    hosts = [
        (names.matches(host) or names.matches(fleet.address(host)) or [host])[0]
        for host in (everywhere if named is None else named)
    ]
    head = scheduler.head.facts.hostname
    return [*dict.fromkeys(hosts), *([head] if hosts and not Names(hosts).matches(head) else [])], everywhere


def _started_by(space: Namespace, question: Question) -> bool:
    if question.launcher is None:
        return True
    host, _, pid = question.launcher.rpartition(":")
    launcher = space.launcher
    return bool(launcher and launcher.process.pid == int(pid) and (not host or same_host(host, launcher.host)))


def _order(space: Namespace) -> tuple[object, ...]:
    return space.run is None, natural(str(space.run)), natural(space.name)


def _describe(
    result: dict[str, Any], space: Namespace, job: Job | None, user: str, seen_whole: bool, with_daemons: bool
) -> None:
    shared = {"job": job.id if job else space.run and str(space.run), "namespace": space.name, "user": user}

    def row(member: Member) -> dict[str, Any]:
        process = member.process
        return {
            **shared,
            "rank": member.rank,
            "local_rank": member.local_rank,
            "host": member.host,
            "pid": process.pid,
            "state": process.state,
            "program": process.command.partition(" ")[0].rpartition("/")[2].strip("[]"),
            "command": process.command,
            "cpu_percent": member.cpu,
            "cpu_seconds": round(process.cpu, 2),
            "memory_bytes": process.memory,
            "gpus": list(process.gpus),
        }

    result["ranks"] += [{**row(member), "trouble": what} for member, what in zip(space.ranks, trouble.of_ranks(space))]
    if with_daemons:
        result["daemons"] += [row(member) for member in filter(None, [space.launcher, *space.daemons])]
    # A rank on a host that we did not see is not known to be missing, and a nameless one may be any of them.
    nameless = any(member.rank is None for member in space.ranks)
    result["namespaces"].append(
        {
            **shared,
            "scheduler": space.run and space.run.scheduler,
            "mpi": space.mpi,
            "launcher": space.launcher and {"host": space.launcher.host, "pid": space.launcher.process.pid},
            "size": space.size,
            "ranks": len(space.ranks),
            "hosts": sorted({member.host for member in space.ranks}, key=natural),
            "missing": space.missing if seen_whole and not (nameless and len(space.ranks) >= (space.size or 0)) else [],
        }
    )


def _conclude(result: dict[str, Any], fleet: Fleet, views: Mapping[str, View], notes: list[str]) -> dict[str, Any]:
    problems = [Problem(f"{error.cause}; its ranks are not listed.", host) for host, error in fleet.failures.items()]
    unread = [host for host, view in views.items() if any(p.traits.unread for p in view.snapshot.processes)]
    notes += [f"{host}: reading some processes blocked, so they may lack their rank." for host in unread]
    uids = {view.snapshot.uid for view in views.values()} - {0}
    notes += ["Only your own ranks can be seen without root."] * bool(uids)
    troubled = sum(bool(row["trouble"]) for row in result["ranks"]) + sum(
        len(s["missing"]) for s in result["namespaces"]
    )
    summary = f"{count(len(result['ranks']), 'rank')} in {count(len(result['namespaces']), 'namespace')}"
    return conclude(result, summary + (f"; {troubled} in trouble." if troubled else "."), problems, notes)
