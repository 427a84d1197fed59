# SPDX-License-Identifier: GPL-3.0-or-later
"""A cleanup's targets: the runs that the selected ids mean. Pure functions of the listing and the surveys."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...decide.observation import Observation
from ...decide.rules import Rules, Target
from ...decide.runs import Run
from ...decide.tracing import Trace
from ...node import marks
from ...schedulers.base import Job, Selector, State
from .. import targets
from ..targets import Listing, RunSummary
from .selection import Selection


class Request(NamedTuple):
    """What a cleanup knows apart from its hosts."""

    scheduler: str
    selections: Sequence[Selection]
    listed_at: float
    deleting: bool
    owner: int | None  # whose a job must be if the scheduler has forgotten it


class Subjects(NamedTuple):
    rules: Rules
    targets: Mapping[Selector, Sequence[Target]]
    summaries: Mapping[Run, RunSummary]
    # Runs that have processes, may be meant, and cannot be cleaned:
    supervised: frozenset[Run]  # not listed as alive, but its supervisor is alive
    starting: frozenset[Run]  # requeued, and nothing dates its new run yet
    doubtful: frozenset[Run]  # may have been a task of a selected array


def choose(request: Request, observation: Observation, traced: Trace, rules: Rules) -> Subjects:
    """The `rules` with their targets."""
    summaries = targets.summaries(observation, traced, request.scheduler, rules)
    related = list(_related(request.selections, summaries))
    by_selector = {selection.selector: _targets(selection, runs, request) for selection, runs in related}
    all_targets = {target.subject: target for some in by_selector.values() for target in some}
    is_unidentified = any(each.is_unidentified for each in request.selections)

    supervised, starting, doubtful = set(), set(), set()
    for selection, runs in related:
        listing = Listing(selection.rows)
        for run in [run for run in runs if run not in all_targets]:  # a set difference would go over every target
            if _is_selected_and_over(run, selection, listing):
                supervised.add(run)
            if _is_starting(listing.find(run), runs[run], observation.snapshots):
                starting.add(run)
            if _may_have_been_a_task(selection, runs[run]):
                doubtful.add(run)
    rules = rules._replace(targets=all_targets, job_unidentified=is_unidentified)
    rules = _with_reused_ids(rules, request, observation, traced, summaries)
    return Subjects(rules, by_selector, summaries, frozenset(supervised), frozenset(starting), frozenset(doubtful))


def _with_reused_ids(
    rules: Rules, request: Request, observation: Observation, traced: Trace, summaries: Mapping[Run, RunSummary]
) -> Rules:
    """A live job that is not to be deleted is no target, so no guard would name what is older than it."""
    if request.deleting:
        return rules
    listing = Listing(job for selection in request.selections for job in selection.rows)
    doubts = targets.of_reused_ids(observation, traced, listing, summaries)
    return rules.with_host_rules({host: rules.on(host)._replace(doubts=some) for host, some in doubts.items()})


def _related(
    selections: Sequence[Selection], summaries: Mapping[Run, RunSummary]
) -> Iterator[tuple[Selection, dict[Run, RunSummary]]]:
    """Each selection, with the runs that could concern it."""
    by_number: dict[str, list[Run]] = {}
    for run, summary in summaries.items():
        for number in {run.job, *(array.job for array in summary.arrays)}:
            by_number.setdefault(number, []).append(run)
    for each in selections:
        numbers = {
            each.selector.number,
            *(name for job in each.family for name in (job.run.job, job.alias)),
            *(run.job for run in each.stored_targets),
        }
        yield each, {run: summaries[run] for number in numbers for run in by_number.get(number, ())}


def _targets(selection: Selection, summaries: Mapping[Run, RunSummary], request: Request) -> list[Target]:
    listing, stored = Listing(selection.family), selection.stored_targets
    owner = selection.family[0].uid if selection.family else request.owner
    found = []
    for run in dict.fromkeys([*_listed_runs(selection), *stored, *_named_runs(selection.selector, summaries)]):
        job = listing.find(run)
        if target := _target(run, job, summaries.get(run) or RunSummary(), selection.selector, request):
            found.append(target if job else targets.recalled(target, stored.get(run), owner))
    return found


def _target(run: Run, job: Job | None, summary: RunSummary, selector: Selector, request: Request) -> Target | None:
    if request.deleting and (job is None or selector.covers(job)):
        is_alive = job is not None and job.alive
        return targets.whole(run, job, summary)._replace(deleted=is_alive or summary.is_supervised)
    return targets.leftovers(run, job, summary, request.listed_at)


def _listed_runs(selection: Selection) -> list[Run]:
    """Slurm lists an array's waiting tasks under the raw id of the last, which may not have been selected."""
    rows = [job for job in selection.rows if not selection.selector.tasks or sum(map(len, job.tasks)) == 1]
    return [*(job.run for job in rows), *(job.run._replace(job=job.alias) for job in rows if job.alias)]


def _named_runs(selector: Selector, summaries: Mapping[Run, RunSummary]) -> Iterator[Run]:
    """The runs whose processes name the selected job, or say that they are a component of it."""
    for run, summary in summaries.items():
        components = [part for part in summary.arrays if part.task.startswith("+")]
        if selector.names(run) or any(selector.id in (part.job, part.job + part.task) for part in components):
            yield run


def _is_selected_and_over(run: Run, selection: Selection, listing: Listing) -> bool:
    if job := listing.find(run):
        return not job.alive
    return selection.selector.names(run) and not selection.family


def _is_starting(job: Job | None, summary: RunSummary, surveyed: Container[str]) -> bool:
    """Whether a requeued run has processes, and its first host does not yet show the supervisor that dates them."""
    if job is None or not (job.restarts and job.state is State.RUNNING and job.hosts):
        return False
    has_supervisors = marks.has_supervisors(job.run.scheduler)
    return has_supervisors and job.hosts[0] in surveyed and bool(summary.uids) and not summary.is_supervised


def _may_have_been_a_task(selection: Selection, summary: RunSummary) -> bool:
    """Whether a run's variables name a selected task that is no longer listed.

    That is no proof: a job that the task submitted has those variables too.
    """
    for array in summary.arrays:
        is_selected = selection.selector.names(array) and array.task.isdecimal()
        if is_selected and not any(int(array.task) in tasks for job in selection.family for tasks in job.tasks):
            return True
    return False
