# SPDX-License-Identifier: GPL-3.0-or-later
"""The rest of an epilog that has found something: a cleanup of this one host, under the site's brakes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..decide import origins
from ..decide.history import History
from ..decide.links import is_connection
from ..decide.observation import Observation
from ..decide.plan import Plan
from ..decide.rules import Rules, Target
from ..decide.runs import Run
from ..decide.snapshot import Identity, Process, Role, Snapshot
from ..decide.tracing import trace
from ..errors import JobwardenError
from ..hosts.fleet import Fleet
from ..hosts.head import Head
from ..hosts.transports.base import InProcess
from ..node import audit, signals
from ..node.stored_surveys import OF_EPILOGS
from ..schedulers.base import Selector
from . import aftermath, brakes, exempt_rules, report, store
from .end import Problem, Results, end
from .file_preview import preview
from .observe import Observer

# Slurm starts the epilog when a step daemon has closed its socket, which is a moment before the daemon exits.
_SUPERVISOR_EXIT = 1
# An ssh that goes into the background is a little younger than its connection, and clocks differ.
_OPENED_BEFORE = 60


class _ThisHostsCluster(NamedTuple):
    """The cluster as this one host knows it. A thousand epilogs must not call the scheduler at once."""

    name: str
    head: Head
    clusters: list[str]

    def cluster_names(self) -> list[str]:
        return self.clusters


def let_job_finish(run: Run, snapshot: Snapshot, suspects: Sequence[Process], notice: float) -> None:
    """A node with no step runs its epilog at once, while the job's script may be using KillWait to checkpoint.

    Ranks that the script started through ssh are then still attached to their connection.
    """
    supervisors = [
        each for each in snapshot.processes if each.traits.supervises == run and each.pid not in snapshot.own
    ]
    signals.wait([each.identity for each in supervisors], _SUPERVISOR_EXIT)
    signals.wait(_sshds_above(suspects, snapshot), notice)


def _sshds_above(suspects: Sequence[Process], snapshot: Snapshot) -> set[Identity]:
    unseen = {process.pid: process for process in snapshot.processes}
    found = set()
    for suspect in suspects:
        above = unseen.pop(suspect.ppid, None)
        while above and above.traits.role != Role.DAEMON:
            above = unseen.pop(above.ppid, None)
        if above and "sshd" in above.command:
            found.add(above.identity)
    return found


def reap(result: dict[str, Any], rules: Rules, clusters: Mapping[str, list[str]], grace: float) -> dict[str, Any]:
    """Observe this host again, decide, end and report, as a cleanup does."""
    head, scheduler = Head(), result["scheduler"]
    head.log_fields.update(who=f"{head.facts.who} (epilog)", via="epilog")
    host, (target,) = head.facts.hostname, rules.targets.values()
    observer = Observer(_ThisHostsCluster(scheduler, head, clusters[scheduler]), Fleet(InProcess()))
    observation = observer.survey(Observation(), [host], {target.uid or 0}, with_files=True)
    if host not in observation.snapshots:
        raise observer.fleet.failures[host]
    snapshot = observation.snapshots[host]
    # min_age is for sweeps, which have to guess when a job ended.
    host_rules = brakes.SiteBrakes(head).rules_for(brakes.Brakes(), snapshot.settings._replace(min_age=0))
    plan = observer.plan(
        _explained(observation, target, scheduler, rules.min_uid), rules.with_host_rules({host: host_rules})
    )
    plan = exempt_rules.apply(plan, brakes.no_brakes, head)
    users, results = report.user_names(plan, head), Results()
    if result["dry_run"]:
        results = preview(plan, observer)
    elif plan.to_end(host) or snapshot.vanished:
        _store_links(plan, target, observer)
        results = end(plan, [host], observer, grace)

    rows = report.Rows(plan, users).all(results, result["dry_run"])
    result["processes"] = [row for row in rows if row["pid"] not in snapshot.own]  # the epilog is no leftover
    result["files"] = report.files(results)
    result["changed"] = report.has_changed(result)
    problems = [*results.problems, *report.host_problems(plan, observer.fleet.failures)]
    problems += report.process_problems(plan, results)
    problems += _log(result, problems, host)
    summary = f"Job {target.label}: {', '.join(report.deeds(result)) or 'nothing was ended'}."
    result = report.conclude(result, summary, problems, [*observer.notes, *report.host_notes(plan, results)])
    followed = aftermath.follow_up(result, plan, head)
    mishaps = [Problem(note, host) for note in followed["notes"] if note not in result["notes"]]
    _log({**result, "processes": []}, mishaps, host)
    return followed


def _explained(observation: Observation, target: Target, scheduler: str, min_uid: int) -> Observation:
    """With no history, births condemn nothing. But they show where a person's ssh has the job's variables."""
    traced, (host,) = trace(observation), observation.hosts
    site = observation.snapshots[host].site
    this_host = dict.fromkeys([host, *(site.addresses if site else ())], host)
    history = History(scheduler, compute_hosts=this_host, ending=target.subject)
    return origins.attribute(observation, traced, history, origins.births(observation, traced, min_uid))


def _store_links(plan: Plan, target: Target, observer: Observer) -> None:
    """The ssh clients that we will end are all that ties their far ends to the job. A later sweep reads this."""
    (snapshot,) = plan.observation.snapshots.values()
    links = {}
    for process in reversed(snapshot.oldest_first()):
        # Ports are used again, so a link must not reach what is older than the process that opened it.
        since = snapshot.born(process) - _OPENED_BEFORE
        for link in plan.trace.links.keys() & process.traits.opened_links:
            passed_on = plan.trace.links[link]
            links[link] = tuple(each._replace(since=since) for each in passed_on) if is_connection(link) else passed_on
    known = Observation(links=links)
    survey = store.survey_of(observer, known, Selector(target.label, target.label), [target], [], wait=0)
    if survey.links:
        observer.head.call("store", records=[survey.encode()], place=OF_EPILOGS)


def _log(result: Mapping[str, Any], problems: Sequence[Problem], host: str) -> list[Problem]:
    """Nobody reads an epilog's output, so this is its report."""
    run = {key: result[key] for key in ("scheduler", "job", "dry_run")}
    leftovers = [{"event": "leftover", **row, **run} for row in result["processes"]]
    kept = [{"event": "file", **row, **run} for row in report.kept_files(result)]
    faults = [{"event": "fault", **run, "host": problem.host, "message": problem.message} for problem in problems]
    try:
        audit.append("epilog", [*leftovers, *kept, *faults])
    except JobwardenError as error:
        return [Problem(str(error), host)]
    return []
