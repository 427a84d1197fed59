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
from ..schedulers.base import Job, Scheduler, Selector
from ..text import count
from . import namespaces, nodes, rows, stacks
from .rows import Launch
from .views import Namespace, View

VERSION = 1
SAMPLE = 0.25


class Question(NamedTuple):
    """Which ranks to list, and what to add."""

    jobs: Sequence[str] = ()
    namespace: str | None = None
    launcher: str | None = None  # PID or HOST:PID
    hosts: Sequence[str] | None = None
    daemons: bool = False
    nodes: bool = False
    sample: float = SAMPLE
    stacks: bool = False


class _Jobs:
    """The scheduler's side of a question."""

    def __init__(self, scheduler: Scheduler, ids: Sequence[str]) -> None:
        self.scheduler = scheduler
        self.selectors = [scheduler.parse_id(text) for text in ids]
        listed = scheduler.jobs(self.selectors or None)
        self._listing = Listing(listed)
        self.chosen = [job for job in listed if any(selector.covers(job) for selector in self.selectors)]
        self._component_hosts: dict[str, list[str]] = {}
        for job in listed:
            if "+" in job.id:
                self._component_hosts.setdefault(job.number, []).extend(job.hosts)

    def unlisted(self) -> list[Selector]:
        return [selector for selector in self.selectors if not any(map(selector.covers, self.chosen))]

    def say_where(self) -> bool:
        """Whether the chosen jobs' own hosts are all that has to be asked."""
        if not self.chosen or self.unlisted():
            return False
        return all(job.alive and self.scheduler.lists_every_host(job) for job in self.chosen)

    def of(self, namespace: Namespace) -> Job | None:
        """Another scheduler's or cluster's job can have the same number, and is none of ours."""
        run = namespace.run
        if run and run.scheduler == self.scheduler.name and not run.cluster:
            return self._listing.find(run)
        return None

    def select(self, namespace: Namespace) -> bool:
        if not self.selectors:
            return True
        if job := self.of(namespace):
            return any(selector.covers(job) for selector in self.selectors)
        run = namespace.run
        return bool(run and run.scheduler == self.scheduler.name and any(each.names(run) for each in self.selectors))

    def hosts_of(self, job: Job) -> Sequence[str]:
        """A launch may span all components of a heterogeneous job."""
        return self._component_hosts.get(job.number, job.hosts)


def list_ranks(question: Question, scheduler: Scheduler, fleet: Fleet) -> dict[str, Any]:
    """What every front returns."""
    _check(question)
    fleet.use(scheduler)
    jobs = _Jobs(scheduler, question.jobs)
    fleet.only_look()
    hosts, everywhere = _hosts(question.hosts, jobs, fleet)
    views, notes = _look(hosts, jobs, fleet, question.sample)
    launches = _launches(question, jobs, views, everywhere, fleet)

    result: dict[str, Any] = {"version": VERSION, "scheduler": scheduler.name, "changed": False}
    result.update(rows.of_launches(launches, jobs.chosen, question.daemons))
    result["nodes"] = nodes.table(scheduler, hosts, result["ranks"]) if question.nodes else []
    problems = [Problem(f"{error.cause}; its ranks are not listed.", host) for host, error in fleet.failures.items()]
    if question.stacks:
        groups = stacks.of_launches([launch.namespace for launch in launches], fleet)
        for row, its_groups in zip(result["namespaces"], groups):
            row["stacks"] = its_groups
        for host in sorted(fleet.failures.keys() & views.keys(), key=natural):
            problems.append(Problem(f"{fleet.failures[host].cause}; its ranks' stacks are not known.", host))
    result["hosts"] = fleet.coverage()
    return conclude(result, _summary(result), problems, [*notes, *fleet.notes(), *scheduler.head.notes])


def _check(question: Question) -> None:
    if question.launcher is not None and not re.fullmatch(r"(\S+:)?[0-9]{1,9}", question.launcher):
        raise UsageError(f"{question.launcher!r} is not a launcher. Write its pid, or HOST:PID.")
    if not 0 <= question.sample <= 60:
        raise UsageError("the sample must be from 0 to 60 seconds")
    if question.stacks and not (question.jobs or question.namespace or question.launcher):
        raise UsageError("taking stacks pauses each rank for a moment, so name a job, a namespace or a launcher")


def _hosts(named: Sequence[str] | None, jobs: _Jobs, fleet: Fleet) -> tuple[list[str], list[str]]:
    """Where to look, and all of the scheduler's hosts if the jobs do not say where they are."""
    head = jobs.scheduler.head.facts.hostname
    job_hosts = fleet.machines(host for job in jobs.chosen for host in job.hosts)
    fleet.require(job_hosts)
    if jobs.say_where():
        hosts, everywhere = job_hosts, []
    else:
        selected = fleet.select(named)
        hosts, everywhere = [*selected.hosts, *selected.excluded, *selected.foreign], fleet.everywhere()
        if hosts and not Names(hosts).matches(head):
            hosts.append(head)  # a launcher may run there
    hosts = [host for host in hosts if same_host(host, head) or fleet.may_signal(host)]
    if not hosts and not jobs.chosen:
        raise JobwardenError("no hosts matched")
    return hosts, everywhere


def _look(hosts: Sequence[str], jobs: _Jobs, fleet: Fleet, sample: float) -> tuple[dict[str, View], list[str]]:
    """The reply of each host that answers, and notes on what may be missing from them."""
    observer, uid = Observer(jobs.scheduler, fleet), jobs.scheduler.head.facts.uid
    request = {"operation": "ranks", "uids": [uid] if uid else None, "clusters": observer.clusters, "sample": sample}
    sessions = set(fleet.machines(job.session for job in jobs.chosen if job.session)).difference(hosts)
    replies: dict[str, View] = {}

    def receive(host: str, reply: Any) -> Snapshot:
        replies[host] = View.decode(reply)
        return replies[host].snapshot

    snapshots = observer.snapshots(dict.fromkeys([*hosts, *sessions], request), receive, sample)
    notes = []
    for error in fleet.disown(sessions):
        notes.append(f"{error}. A job's session runs there, so its ranks may not be tied to it.")
    for selector in jobs.unlisted():
        notes.append(f"{jobs.scheduler.name} does not list job {selector.id}.")
    views = {host: replies[host]._replace(snapshot=snapshot) for host, snapshot in snapshots.items()}
    return views, notes + _blind_spots(snapshots)


def _blind_spots(snapshots: Mapping[str, Snapshot]) -> list[str]:
    notes = []
    for host, snapshot in snapshots.items():
        if any(process.traits.unread for process in snapshot.processes):
            notes.append(f"{host}: reading some processes blocked, so they may lack their rank.")
    if any(snapshot.uid != 0 for snapshot in snapshots.values()):
        notes.append("Only your own ranks can be seen without root.")
    return notes


def _launches(
    question: Question, jobs: _Jobs, views: Mapping[str, View], everywhere: Sequence[str], fleet: Fleet
) -> list[Launch]:
    """Those that were asked for, in the order of their jobs."""
    evidence = trace(Observation({host: view.snapshot for host, view in views.items()})).processes
    selected = [
        each for each in namespaces.assemble(views, evidence) if jobs.select(each) and _is_named(each, question)
    ]
    selected.sort(key=lambda each: (each.run is None, natural(str(each.run)), natural(each.name)))
    users = jobs.scheduler.head.users(*{namespace.uid for namespace in selected})
    launches = []
    for namespace in selected:
        job = jobs.of(namespace)
        possible_hosts = fleet.machines(jobs.hosts_of(job)) if job and job.hosts else everywhere
        is_seen_whole = bool(possible_hosts) and views.keys() | fleet.off >= set(possible_hosts)
        launches.append(Launch(namespace, job, users[namespace.uid], is_seen_whole))
    return launches


def _is_named(namespace: Namespace, question: Question) -> bool:
    """Whether it has the name and the launcher that were asked for."""
    if question.namespace not in (None, namespace.name):
        return False
    if question.launcher is None:
        return True
    host, _, pid = question.launcher.rpartition(":")
    launcher = namespace.launcher
    return bool(launcher and launcher.process.pid == int(pid) and (not host or same_host(host, launcher.host)))


def _summary(result: Mapping[str, Any]) -> str:
    troubled = sum(bool(rank["trouble"]) for rank in result["ranks"])
    troubled += sum(len(namespace["missing"]) for namespace in result["namespaces"])
    found = f"{count(len(result['ranks']), 'rank')} in {count(len(result['namespaces']), 'namespace')}"
    return f"{found}; {troubled} in trouble." if troubled else f"{found}."
