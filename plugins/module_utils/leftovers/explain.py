# SPDX-License-Identifier: GPL-3.0-or-later
"""Observe what it takes to say whose a process is by its birth: job history, and the host that its ssh came from.

None of this costs anything unless a survey shows a process that firm evidence does not explain.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence

from ..decide import origins
from ..decide.evidence import Protection
from ..decide.history import HeldRun, History
from ..decide.observation import Observation
from ..decide.origins import Birth
from ..decide.rules import Target
from ..decide.runs import Run
from ..decide.subjects import Subject
from ..decide.tracing import Trace, trace
from ..hostlist import Names, expand, fold
from ..hosts.resolver import HostState
from ..schedulers.base import Job, Scheduler
from .job_history import JobHistory, merged
from .observe import Observer

# A scheduler's times may be by a node's clock. If that is off by more seconds, they are not compared with ours.
_CLOCK_TOLERANCE = 5


class Explainer:
    def __init__(self, scheduler: Scheduler, observer: Observer, login_hosts: Sequence[str]) -> None:
        self.scheduler, self.observer, self.head, self.fleet = scheduler, observer, scheduler.head, observer.fleet
        self.job_history = JobHistory(scheduler, self.fleet, observer.notes)
        facts = self.head.facts
        self._login_hosts = [facts.hostname, *facts.settings["login_hosts"], *login_hosts]
        self.min_uid = facts.settings["min_uid"]
        # What the workflow knows:
        self.listing: tuple[Sequence[Job], float] | None = None  # of all jobs, with its time
        self.known_runs: list[HeldRun] = []  # as they were before a delete
        self.selected: frozenset[Run] = frozenset()
        self.asks_accounts = True
        self.reads_sources = False  # survey a compute host that an ssh came from, if it has not been surveyed
        # What the last call found:
        self.runs: list[HeldRun] = []
        self.without_history: list[Birth] = []
        self.undated: set[str] = set()  # the numbers of jobs whose processes are spared for want of the jobs' times

    def explain(
        self, observation: Observation, traced: Trace, uids: Collection[int] | None
    ) -> tuple[Observation, Trace]:
        """The observation with what births say, and its trace. Both are the very same if births say nothing."""
        births = [] if self.scheduler.jobs_run_in_logins else origins.births(observation, traced, self.min_uid)
        self.undated = set()
        if not births:
            return observation, traced
        with_sources = self._with_sources(observation, births, uids)
        if with_sources is not observation:
            observation, traced = with_sources, trace(with_sources)
            births = origins.births(observation, traced, self.min_uid)
        compute_hosts = self._compute_hosts(observation, traced, births)
        self.runs = _dated_by_supervisors(self._runs(births, compute_hosts), observation)
        history = History(self.scheduler.name, self.runs, compute_hosts, self._wrong_clocks(observation), self.selected)
        explained = origins.attribute(observation, traced, history, births)
        self.undated = self._undated(births, explained)
        return explained, traced if explained is observation else trace(explained)

    def _undated(self, births: Sequence[Birth], explained: Observation) -> set[str]:
        runs: set[Run] = set()
        for birth in births:
            attribution = explained.attributions.get(birth.host, {}).get(birth.process.identity)
            if attribution and attribution.protection is Protection.LIVE_JOB:
                runs.update(filter(self._is_ours, birth.found.runs))
        runs.difference_update(held.run for held in self.runs if not held.is_over)
        return {run.job for run in runs} - self.job_history.accounted_numbers

    def with_ends(self, targets: Mapping[Subject, Target]) -> dict[Subject, Target]:
        """Each target with the time by which it is known to have been over."""
        over_by: dict[Subject, float] = {}
        for held in (*self.known_runs, *self.runs):
            over_by[held.run] = max(held.over_by, over_by.get(held.run, 0))
        for run, when in self.job_history.seen_over.items():
            over_by.setdefault(run, when)
        return {subject: target._replace(over_by=over_by.get(subject, math.inf)) for subject, target in targets.items()}

    # Where did the ssh come from?

    def _with_sources(
        self, observation: Observation, births: Sequence[Birth], uids: Collection[int] | None
    ) -> Observation:
        """With a look at the source hosts, and with what their epilogs knew before they ended the ssh clients."""
        addresses = _addresses(births)
        if self.reads_sources and (unknown := addresses - _hosts_by_address(observation).keys()):
            hosts = sorted(set(self._look_up(unknown).values()) - observation.snapshots.keys())
            observation = self.observer.survey_witnesses(observation, hosts, uids)
        by_address = _hosts_by_address(observation)
        sources = {by_address[address] for address in addresses & by_address.keys()}
        links = [survey.links for survey in self.observer.epilogs_surveys(observation, sources)]
        return observation.with_links(*links) if links else observation

    def compute_sources(self, addresses: Collection[str]) -> dict[str, str]:
        """The compute host that has each of these addresses, if any, whether or not it answers."""
        found = self._look_up(addresses) if addresses else {}
        logins = self._logins(found)
        return {address: host for address, host in found.items() if not logins.matches(host)}

    def _look_up(self, addresses: Collection[str]) -> dict[str, str]:
        """The scheduler's host, if any, that has each address."""
        names = self.head.call("host_names", addresses=sorted(addresses))
        found = {}
        for address in addresses:
            selected = self.fleet.select([address, *names.get(address, ())])
            for host in [*selected.hosts, *selected.excluded][:1]:
                found[address] = host
        return found

    def _compute_hosts(self, observation: Observation, traced: Trace, births: Sequence[Birth]) -> dict[str, str]:
        by_address = _hosts_by_address(observation)
        by_address.update(self._hosts_that_are_down(_addresses(births) - by_address.keys()))
        logins = self._logins(by_address)
        sources = {by_address[address] for address in _addresses(births) & by_address.keys()}
        surveyed = [host for host in sources if host in observation.snapshots and not logins.matches(host)]
        unnamed = self._used_as_login_hosts(observation, traced, surveyed, logins)
        return {address: host for address, host in by_address.items() if not (logins.matches(host) or host in unnamed)}

    def _used_as_login_hosts(
        self, observation: Observation, traced: Trace, hosts: Sequence[str], logins: Names
    ) -> set[str]:
        """People come to a mere compute host from within the cluster, or to see their job."""
        visitors = {host: origins.visitors(observation, traced, host, self.min_uid) for host in hosts}
        addresses = set().union(*visitors.values())
        outside = self._outside(addresses - _hosts_by_address(observation).keys(), logins) if addresses else set()
        found = {host for host in hosts if visitors[host] & outside}
        if found:
            cause = f"{fold(found)}: someone with no job there has logged in from outside the cluster"
            advice = "Name every login host in the setting login_hosts"
            self.observer.notes.append(f"{cause}, so an ssh from there is not taken for a job's. {advice}.")
        return found

    def _outside(self, addresses: Collection[str], logins: Names) -> set[str]:
        """Those that are neither a login host's nor one of the scheduler's hosts'."""
        if addresses:  # the head's interface to the nodes need not go by the head's name
            addresses = set(addresses).difference(self.head.call("own_addresses"))
        names = self.head.call("host_names", addresses=sorted(addresses)) if addresses else {}

        def is_inside(spelling: str) -> bool:
            return bool(logins.matches(spelling) or not self.fleet.select([spelling]).foreign)

        return {address for address in addresses if not any(map(is_inside, [address, *names.get(address, ())]))}

    def _logins(self, by_address: Mapping[str, str]) -> Names:
        """A login host may be given as login[1-2], or by an address or a DNS name that the scheduler does not use."""
        names = [name for each in self._login_hosts for name in expand(str(each))]
        strangers = [name for name in names[1:] if not self.fleet.host(name).nodes]  # the first is the head
        resolved = self.head.call("addresses", names=strangers) if strangers else {}
        addresses = {origins.spelled_as_a_survey_does(address) for some in resolved.values() for address in some}
        return Names([*self.fleet.machines(names), *(by_address.get(each, each) for each in addresses)])

    def _hosts_that_are_down(self, addresses: Collection[str]) -> dict[str, str]:
        """A host that the scheduler knows to be down has no live login, so it need not be read."""
        silent = [*self.fleet.failures, *self.fleet.down]
        down = {host for host in silent if self.fleet.host(host).state is HostState.DOWN}
        if not (down and addresses):
            return {}
        return {address: host for address, host in self._look_up(addresses).items() if host in down}

    def _wrong_clocks(self, observation: Observation) -> frozenset[str]:
        errors = {host: snapshot.clock_error for host, snapshot in observation.snapshots.items()}
        wrong = frozenset(host for host, error in errors.items() if error > _CLOCK_TOLERANCE)
        if wrong:
            cause = f"{fold(wrong)}: the clock disagrees with {self.head.facts.hostname}'s"
            self.observer.notes.append(f"{cause}, so nothing there is tied to a job by when it was born.")
        return wrong

    # Which jobs were there?

    def _runs(self, births: Sequence[Birth], compute_hosts: dict[str, str]) -> list[HeldRun]:
        """The listing and our own record come first. The accounts are asked only about what those leave open."""
        of_jobs = [birth for birth in births if self._may_be_a_jobs(birth, compute_hosts)]
        named = set(filter(self._is_ours, (run for birth in births for run in birth.found.runs)))
        if not (of_jobs or named):
            return []
        now, listed = self._listed({birth.process.uid for birth in births})
        past = self.job_history.recorded(_times(of_jobs), {run.job for run in named})
        runs = merged(listed, past, now)
        if self.asks_accounts:
            past += self.job_history.accounted_by_number(sorted({run.job for run in named - _with_known_end(runs)}))
            past += self.job_history.accounted_by_time(_times(_without_history(of_jobs, runs)))
            runs = merged(listed, past, now)
        self.without_history = _without_history(of_jobs, runs)
        return runs

    def _may_be_a_jobs(self, birth: Birth, compute_hosts: dict[str, str]) -> bool:
        origin = birth.process.traits.origin
        if origin is None:
            return False
        return _address(birth) in compute_hosts if origin.source else origin.scheduler == self.scheduler.name

    def _is_ours(self, run: Run) -> bool:
        return run.scheduler == self.scheduler.name and not run.cluster

    def _listed(self, uids: Collection[int]) -> tuple[float, list[HeldRun]]:
        """The time of a listing that was made after the surveys, and these users' runs in it."""
        if self.listing:
            jobs, listed_at = self.listing
        else:
            listed_at = self.head.now()
            owner = self.head.users(*uids)[min(uids)] if len(uids) == 1 else None
            jobs = self.scheduler.jobs(owner=owner)
        known = {held.run for held in self.known_runs}
        listed = self.job_history.of_listing((job for job in jobs if job.run not in known), listed_at)
        return listed_at, [held for held in (*self.known_runs, *listed) if held.uid in uids]


def _address(birth: Birth) -> str:
    origin = birth.process.traits.origin
    return origins.address_of_source(birth.host, origin) if origin else ""


def _addresses(births: Iterable[Birth]) -> set[str]:
    return {_address(birth) for birth in births if birth.source}


def _times(births: Iterable[Birth]) -> set[tuple[int, float]]:
    return {(birth.process.uid, when) for birth in births for when in birth.times}


def _hosts_by_address(observation: Observation) -> dict[str, str]:
    """Each surveyed host under its names and its addresses, but for those that several hosts have, as a bridge's."""
    owners: dict[str, set[str]] = {}
    for host, snapshot in observation.snapshots.items():
        for address in (host, snapshot.hostname, *(snapshot.site.addresses if snapshot.site else ())):
            owners.setdefault(address, set()).add(host)
    return {address: min(hosts) for address, hosts in owners.items() if len(hosts) == 1}


def _with_known_end(runs: Iterable[HeldRun]) -> set[Run]:
    """The runs that are alive, or whose end is known to the second."""
    return {held.run for held in runs if held.over_by <= held.held_until + 1}


def _without_history(births: Sequence[Birth], runs: Sequence[HeldRun]) -> list[Birth]:
    """The births at which their owner is not known to have had any job on their host."""
    by_owner_and_host: dict[tuple[int, str | None], list[HeldRun]] = {}  # under None if it may have had any host
    for held in runs:
        for host in (None,) if held.has_unnamed_hosts else held.hosts:
            by_owner_and_host.setdefault((held.uid, host), []).append(held)

    def has_history(birth: Birth) -> bool:
        on_host = (held for host in (birth.host, None) for held in by_owner_and_host.get((birth.process.uid, host), ()))
        return any(held.was_going_on(when) for held in on_host for when in birth.times)

    return [birth for birth in births if not has_history(birth)]


def _dated_by_supervisors(runs: Sequence[HeldRun], observation: Observation) -> list[HeldRun]:
    """Schedulers count whole seconds. The supervisor of a live job's script says within that second when it began."""
    first: dict[tuple[Run, str], float] = {}
    for host, snapshot in observation.snapshots.items():
        for process in snapshot.processes:
            if run := process.traits.supervises:
                first[run, host] = min(snapshot.born(process), first.get((run, host), snapshot.taken))
    dated = []
    for held in runs:
        born = first.get((held.run, held.hosts[0])) if not held.is_over else None
        dated.append(held._replace(started=min(born, held.started + 1)) if born and born < held.started + 5 else held)
    return dated
