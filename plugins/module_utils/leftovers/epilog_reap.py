# SPDX-License-Identifier: GPL-3.0-or-later
"""The rest of an epilog that has found something: a cleanup of this one host, under the site's brakes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..decide.runs import Run
from ..decide.snapshot import Role, Snapshot
from ..decide.verdicts import MEMBER, STRAY, Case, Finding
from ..errors import JobwardenError
from ..hosts.fleet import Fleet
from ..hosts.head import Head
from ..hosts.transports.base import InProcess
from ..node import audit, signals
from . import brakes, report
from .observe import Inquiry, has_members

# Slurm starts the epilog when a step daemon has closed its socket, which is a moment before it exits.
_SUPERVISOR_EXIT = 1


class _Unasked(NamedTuple):
    """The cluster as this one host knows it. A thousand epilogs must not call the scheduler at once."""

    name: str
    head: Head
    clusters: list[str]

    def cluster_names(self) -> list[str]:
        return self.clusters

    def hosts(self) -> list[str]:
        return [self.head.facts.hostname]


def let_slurm_finish(run: Run, snapshot: Snapshot, findings: Sequence[Finding], notice: float) -> None:
    """A node with no step runs its epilog at once, while the job's script may be using KillWait to checkpoint.

    Ranks that the script started through ssh are then still attached to their connection.
    """
    signals.wait(
        [(each.pid, each.start) for each in snapshot.processes if each.traits.supervises == run], _SUPERVISOR_EXIT
    )
    unseen = {process.pid: process for process in snapshot.processes}
    connections = set()
    for member in (finding.process for finding in findings if finding.verdict == MEMBER):
        above = unseen.pop(member.ppid, None)
        while above and above.traits.role != Role.DAEMON:
            above = unseen.pop(above.ppid, None)
        if above and "sshd" in above.command:
            connections.add((above.pid, above.start))
    signals.wait(connections, notice)


def reap(result: dict[str, Any], case: Case, clusters: Mapping[str, list[str]], grace: float) -> dict[str, Any]:
    (target,) = case.targets.values()
    head, dry_run = Head(), result["dry_run"]
    host, scheduler = head.facts.hostname, target.run.scheduler
    head.facts = head.facts._replace(who=f"{head.facts.who} (epilog)")
    case = case._replace(exemptions=brakes.exemptions(head))
    inquiry = Inquiry(_Unasked(scheduler, head, clusters[scheduler]), Fleet(InProcess()))
    inquiry.survey([host], {target.uid or 0}, with_files=True)
    inquiry.trace()
    findings = inquiry.judge(case).get(host, ())
    snapshot = inquiry.snapshots.get(host)
    if snapshot and not dry_run and (has_members(findings) or snapshot.vanished):
        inquiry.reap(case, [host], grace)

    # The owner's other processes are for sweeps to report, and the epilog is no leftover.
    own = snapshot.own if snapshot else ()
    rows = report.processes(inquiry, case, dry_run)
    result["processes"] = [row for row in rows if row["verdict"] != STRAY and row["pid"] not in own]
    result["files"] = report.files(inquiry, dry_run)
    result["changed"] = report.has_changed(result)
    problems = report.problems(inquiry)
    summary = f"Job {target.label}: {', '.join(report.deeds(result)) or 'nothing was ended'}."
    report.conclude(result, summary, problems, inquiry.warnings)
    try:
        _log(result)
    except JobwardenError as error:
        problems.append((None, str(error)))
    return report.conclude(result, summary, problems, inquiry.warnings)


def _log(result: Mapping[str, Any]) -> None:
    """Nobody reads an epilog's output, so this is its report."""
    run = {key: result[key] for key in ("scheduler", "job", "dry_run")}
    leftovers = [{"event": "leftover", **row, **run} for row in result["processes"]]
    audit.append("epilog", [*leftovers, *({"event": "fault", **run, **problem} for problem in result["problems"])])
