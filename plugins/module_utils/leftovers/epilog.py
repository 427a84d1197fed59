# SPDX-License-Identifier: GPL-3.0-or-later
"""What a run leaves on this host as it ends. Being called by its epilog is the proof that it is over.

Every job pays for this, so all that only a leak needs is in `epilog_reap`, which is imported only then.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..decide import evidence
from ..decide.runs import Run
from ..decide.snapshot import Snapshot
from ..decide.verdicts import STRAY, Case, Target, judge
from ..errors import UsageError
from ..node import settings
from ..node.marks import gridengine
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
    """Root is steered only by the variables that slurmd sets. Grid Engine's epilog has the job's own environment."""
    if scheduler in (None, "auto"):
        scheduler = "gridengine" if "SGE_JOBEXIT_STAT" in env else "slurm"
    if scheduler == "slurm" and env.get("SLURM_SCRIPT_CONTEXT") == "epilog_slurmd":
        job, owner, restart = (env.get(f"SLURM_JOB_{name}", "") for name in ("ID", "UID", "RESTART_COUNT"))
        if job.isdecimal() and owner.isdecimal() and (cluster := env.get("SLURM_CLUSTER_NAME")):
            return Ending(Run("slurm", job), cluster, int(owner), int(restart) if restart.isdecimal() else None)
    if scheduler == "gridengine" and env.get("SGE_JOBEXIT_STAT") and "JOB_ID" in env:
        if uid == 0:
            raise UsageError("Grid Engine's epilog has the user's environment, so it must not run as root; drop root@")
        if run := gridengine.MARKS.named(env):
            return Ending(run._replace(cluster=""), run.cluster, uid)
    raise UsageError("only the epilog of Slurm or Grid Engine may run this. By hand, use `jobwarden cleanup`.")


def case_for(ended: Ending, snapshot: Snapshot) -> Case:
    standings = evidence.standings(snapshot, {}, (), {})
    supervisors = [process for process in snapshot.processes if process.traits.supervises == ended.run]
    # A shepherd outlives its job to run the epilog. Any other live supervisor means a live run, and shields it.
    is_hook = any(
        standing.shelter == evidence.HOOK and any(claim.run == ended.run and claim.firm for claim in standing.claims)
        for standing in (standings[pid] for pid in snapshot.own)
    )
    restarts = (process.traits.restart for process in snapshot.processes if ended.run in process.traits.names)
    target = Target(
        ended.run,
        str(ended.run),
        ended.uid,
        deleted=is_hook and ended.run.scheduler == "gridengine",
        restart=max(restarts, default=0) if ended.restart is None else ended.restart,
        inherited=tuple({run for supervisor in supervisors for run in supervisor.traits.names} - {ended.run}),
    )
    return Case({ended.run: target}, settings.load()["min_uid"])


def clean(ended: Ending, dry_run: bool, grace: float = GRACE, notice: float = NOTICE) -> dict[str, Any]:
    snapshot = survey({ended.uid}, ended.clusters)
    case = case_for(ended, snapshot)
    standings, _ = evidence.trace({"": snapshot}, {}, {}, {})
    findings = judge(snapshot, standings[""], case)
    suspects = any(found.verdict != STRAY and found.process.pid not in snapshot.own for found in findings)
    result = {"version": VERSION, "scheduler": ended.run.scheduler, "job": str(ended.run), "dry_run": dry_run}
    if not suspects and (dry_run or not snapshot.vanished):
        nothing = f"Job {ended.run} left nothing on {os.uname().nodename}."
        empty: dict[str, Any] = {key: [] for key in ("processes", "files", "problems", "notes")}
        return {**result, **empty, "changed": False, "failed": False, "summary": nothing, "msg": nothing}

    from . import epilog_reap

    if ended.run.scheduler == "slurm":
        epilog_reap.let_slurm_finish(ended.run, snapshot, findings, 0 if dry_run else notice)
    return epilog_reap.reap(result, case, ended.clusters, grace)
