# SPDX-License-Identifier: GPL-3.0-or-later
"""From the surveys and a listing to a sweep's case. It asks nothing and signals nothing."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from ...decide.evidence import LAUNCH as ITS_LAUNCH
from ...decide.evidence import Known
from ...decide.offers import Claim, Offer
from ...decide.runs import Run
from ...decide.snapshot import Role
from ...decide.verdicts import NO_EVIDENCE, SPARED, Case, Finding, Target, is_stray
from ...hostlist import short
from ...schedulers.base import Job
from .. import launches, targets
from ..launches import Trace
from ..observe import Inquiry
from ..targets import Rows, Sighting

LAUNCH = "launch"
STRAYS = "stray"
WHY = {LAUNCH: launches.GONE, STRAYS: NO_EVIDENCE}


def over(seen: Mapping[Run, Sighting], rows: Rows) -> list[Run]:
    """The runs that have processes and, by this listing, are over or have been requeued."""
    return [run for run in seen if not (job := rows.find(run)) or not job.alive or job.restarts]


def jobs_that_are_gone(
    runs: Sequence[Run], seen: Mapping[Run, Sighting], rows: Rows, listed_at: float, stored: Mapping[Run, Target]
) -> dict[Run, Target]:
    found = {}
    for run in runs:
        job = rows.find(run)
        if target := targets.leftovers(run, job, seen[run], listed_at):
            found[run] = target if job else targets.recalled(target, stored.get(run), None)
    return found


def unclaimed_launches(inquiry: Inquiry, gone: Sequence[Run]) -> list[Trace]:
    """Those that no live job and no login accounts for."""
    over_already = set(gone)
    traces = launches.traces(inquiry.snapshots, inquiry.standings)
    return [trace for trace in traces if trace.claims <= over_already and not trace.sheltered]


def launches_that_are_gone(
    inquiry: Inquiry, traces: Sequence[Trace], jobs: Sequence[Job], seen: Mapping[Run, Sighting], rules: Case
) -> tuple[dict[Run, Target], list[tuple[str, Finding]]]:
    """Targets, which the inquiry is told of, and the processes of launches that cannot be proven orphans."""
    locator, holders = launches.Locator(inquiry.snapshots), launches.holders(jobs)
    found, doubts = {}, []
    for trace in traces:
        host = locator.find(trace.launch)
        snapshot, standings = inquiry.snapshots.get(host or ""), inquiry.standings.get(host or "", {})
        # The port may soon be another launch's.
        youngest = max(inquiry.snapshots[name].born(process) for name, process in trace.bearers)
        held = holders.get(short(host), ()) if host else ()
        fate = launches.fate(trace, snapshot, standings, held, lambda run: seen.get(run, Sighting()).kept_since)
        # A lasting daemon never has a launcher, so it is its job's or else a stray; but its job may be unseen.
        if fate == launches.GONE and host and not trace.launch.lasting and rules.is_ordinary(trace.uid):
            run = Run(LAUNCH, trace.link)  # it takes a job's place in the verdicts
            # Its ranks have the variables of the job that it ran in, and a restart count that is no longer news.
            found[run] = Target(run, launches.label(trace, host), trace.uid, restart=1 << 30)
            inquiry.hint({trace.link: (Offer((Claim(run, fate, False),), until=youngest),)})
        elif fate == launches.ALIVE and snapshot and (launcher := launches.certain_launcher(trace, snapshot)):
            # A launcher that has lost its children holds no link, but its launch is still its own job's.
            standing = standings[launcher.pid]
            claims = tuple(claim._replace(why=ITS_LAUNCH) for claim in standing.claims)
            inquiry.hint({trace.link: (Offer(claims, standing.shelter, snapshot.born(launcher) - 1, youngest),)})
        elif fate == launches.UNASKED or (fate == launches.EXPLAINED and not trace.launch.lasting):
            unclaimed = [(name, p) for name, p in trace.bearers if not inquiry.standings[name][p.pid].claims]
            if fate == launches.UNASKED and not (trace.firm or trace.launch.lasting):
                inquiry.hint({trace.link: (Offer(shelter=fate),)})  # a login there may have a dead job's variables
            doubts += [(name, Finding(process, SPARED, fate)) for name, process in unclaimed]
    return found, doubts


def strays(
    inquiry: Inquiry, hosts: Sequence[str], rules: Case, doubts: Sequence[tuple[str, Finding]]
) -> dict[Run, Target]:
    """A target for each user's strays. The inquiry is told of them, so that a stray mpirun brings its ranks."""
    found = {}
    doubted = {(host, finding.process.pid) for host, finding in doubts}
    for host in hosts:
        snapshot, standings = inquiry.snapshots[host], inquiry.standings[host]
        for process in snapshot.processes:
            standing = standings[process.pid]
            if standing.claims or standing.launched or process.traits.role == Role.DAEMON or process.state in "ZX":
                continue
            if doubted and not doubted.isdisjoint([(host, process.pid), (host, process.ppid), (host, process.sid)]):
                continue
            if process.pid != 1 and is_stray(process, standing, snapshot, rules):
                run = Run(STRAYS, str(process.uid))
                found[run] = Target(run, "", process.uid, restart=1 << 30)
                claim = Claim(run, NO_EVIDENCE, False)
                entry = Known(process.pid, process.start, process.uid, claim, snapshot.boot_id, -math.inf)
                inquiry.known.setdefault(host, []).append(entry)
    return found
