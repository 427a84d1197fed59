# SPDX-License-Identifier: GPL-3.0-or-later
"""Keep the evidence of a Plan on disk, since acting on the Plan destroys it."""

from __future__ import annotations

from collections.abc import Sequence

from ..decide.link_evidence import LinkEvidence, belonging_to
from ..decide.observation import Observation
from ..decide.rules import Target
from ..decide.runs import Run
from ..decide.stored_survey import StoredSurvey
from ..schedulers.base import Selector
from .observe import Observer

# How long after it is stored a link may still reach new processes.
_LINK_LIFE = 120


def survey_of(
    observer: Observer,
    known: Observation,
    selector: Selector,
    targets: Sequence[Target],
    hosts: Sequence[str],
    wait: float,
) -> StoredSurvey:
    """What is `known` about some targets. `wait` is how long the job may rightly go on."""
    runs, uids = {target.subject for target in targets}, {target.uid for target in targets}
    until = observer.head.now() + wait + _LINK_LIFE
    links = {link: _stored(known.links[link], until) for link in belonging_to(known.links, runs)}
    remembered, files = {}, {}
    for host in hosts:
        entries = known.remembered.get(host, ())
        remembered[host] = [
            each._replace(until=min(each.until, until)) for each in entries if each.evidence.subject in runs
        ]
        files[host] = sorted((uid, path) for uid, path in known.files.get(host, ()) if uid in uids)
    name = observer.cluster.name
    survey = StoredSurvey(
        name, observer.clusters[name], selector.id, selector.number, targets, hosts, links, remembered, files
    )
    return survey._replace(searched=[host for host in hosts if host not in observer.fleet.required])


def _stored(passed_on: Sequence[LinkEvidence], until: float) -> tuple[LinkEvidence, ...]:
    """Only what a link says of jobs is kept, and it reaches no process born after `until`."""
    stored = []
    for each in passed_on:
        of_jobs = tuple(evidence for evidence in each.evidence if isinstance(evidence.subject, Run))
        stored.append(each._replace(evidence=of_jobs, until=min(each.until, until)))
    return tuple(stored)
