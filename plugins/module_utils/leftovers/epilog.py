# SPDX-License-Identifier: GPL-3.0-or-later
"""What a run leaves on this host as it ends. Being called by its epilog is the proof that it is over.

Every job pays for this, so all that only a leak needs is in `epilog_reap`, which is imported only then.
"""

from __future__ import annotations

import pwd
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..decide.evidence import ProcessEvidence, Protection
from ..decide.observation import Observation
from ..decide.plan import decide
from ..decide.rules import Rules, Target
from ..decide.runs import Run
from ..decide.snapshot import Snapshot
from ..decide.tracing import Trace, trace
from ..errors import UsageError
from ..node import settings
from ..node.marks import gridengine, pbs
from ..node.survey import survey

VERSION = 1
GRACE = 2
NOTICE = 30  # the default of KillWait


class Ending(NamedTuple):
    """The run that has called us."""

    run: Run
    cluster: str
    uid: int
    restart: int | None = None

    @property
    def clusters(self) -> dict[str, list[str]]:
        return {self.run.scheduler: [self.cluster]}


def ending(env: Mapping[str, str], uid: int, scheduler: str | None = None) -> Ending:
    """The run whose epilog has called us, given our environment and our uid."""
    if scheduler in (None, "auto"):
        scheduler = "gridengine" if "SGE_JOBEXIT_STAT" in env else "slurm"
    found = None
    if scheduler == "slurm":
        found = _slurms(env)
    elif scheduler == "gridengine":
        found = _grid_engines(env, uid)
    if found is None and uid == 0 and (named := pbs.in_epilog(env, scheduler)):
        run, owner = named
        found = Ending(run._replace(cluster=""), run.cluster, _uid_of(owner))
    if found is None:
        raise UsageError("only a scheduler's epilog may run this. By hand, use `jobwarden cleanup`.")
    return found


def _slurms(env: Mapping[str, str]) -> Ending | None:
    """Root is steered only by the variables that slurmd sets."""
    job, owner, restart = (env.get(f"SLURM_JOB_{name}", "") for name in ("ID", "UID", "RESTART_COUNT"))
    cluster = env.get("SLURM_CLUSTER_NAME")
    if env.get("SLURM_SCRIPT_CONTEXT") == "epilog_slurmd" and job.isdecimal() and owner.isdecimal() and cluster:
        return Ending(Run("slurm", job), cluster, int(owner), int(restart) if restart.isdecimal() else None)
    return None


def _grid_engines(env: Mapping[str, str], uid: int) -> Ending | None:
    if not (env.get("SGE_JOBEXIT_STAT") and "JOB_ID" in env):
        return None
    if uid == 0:
        raise UsageError("Grid Engine's epilog has the user's environment, so it must not run as root; drop root@")
    run = gridengine.MARKS.named(env)
    return Ending(run._replace(cluster=""), run.cluster, uid) if run else None


def _uid_of(user: str) -> int:
    try:
        return pwd.getpwnam(user).pw_uid
    except KeyError:
        raise UsageError(f"the job's owner {user!r} is no user on this host") from None


def rules_for(ended: Ending, host: str, snapshot: Snapshot, traced: Trace, min_uid: int) -> Rules:
    """The run that has called us is the one target. Its owner's other processes are for sweeps to report."""
    named = [process for process in snapshot.processes if ended.run in process.traits.named_jobs]
    supervisors = [process for process in snapshot.processes if process.traits.supervises == ended.run]
    inherited = {run for supervisor in supervisors for run in supervisor.traits.named_jobs} - {ended.run}
    highest_restart = max((process.traits.restart for process in named), default=0)
    target = Target(
        subject=ended.run,
        label=str(ended.run),
        uid=ended.uid,
        deleted=_runs_under_supervisor(ended.run, snapshot, traced.processes[host]),
        restart=highest_restart if ended.restart is None else ended.restart,
        inherited=tuple(inherited),
    )
    return Rules({ended.run: target}, min_uid, names_strays=False, people=frozenset({ended.uid}))


def _runs_under_supervisor(run: Run, snapshot: Snapshot, traced: Mapping[int, ProcessEvidence]) -> bool:
    """A shepherd outlives its job to run the epilog, and so does Slurm's extern step under RunInJob.

    Any other live supervisor means a live run, and shields it.
    """
    ours = [traced[pid] for pid in snapshot.own]
    return any(found.tracked_by and found.protected_because is Protection.HOOK and run in found.runs for found in ours)


def clean(ended: Ending, dry_run: bool, grace: float = GRACE, notice: float = NOTICE) -> dict[str, Any]:
    """End what the run left on this host, and return the result."""
    snapshot = survey({ended.uid}, ended.clusters)
    host = snapshot.hostname
    observation = Observation({host: snapshot})
    traced = trace(observation)
    rules = rules_for(ended, host, snapshot, traced, settings.load()["min_uid"])
    findings = decide(observation, rules, traced).findings[host]
    suspects = [finding.process for finding in findings if finding.process.pid not in snapshot.own]
    result = {"version": VERSION, "scheduler": ended.run.scheduler, "job": str(ended.run), "dry_run": dry_run}
    if not suspects and (dry_run or not snapshot.vanished):
        nothing = f"Job {ended.run} left nothing on {host}."
        empty: dict[str, Any] = {key: [] for key in ("processes", "files", "problems", "notes")}
        return {**result, **empty, "changed": False, "failed": False, "summary": nothing, "msg": nothing}

    from . import epilog_reap

    if ended.run.scheduler == "slurm":
        members = [finding.process for finding in findings if finding.to_end]
        epilog_reap.let_job_finish(ended.run, snapshot, members, 0 if dry_run else notice)
    return epilog_reap.reap(result, rules, ended.clusters, grace)
