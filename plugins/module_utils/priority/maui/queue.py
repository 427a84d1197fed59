# SPDX-License-Identifier: GPL-3.0-or-later
"""A live queue as Maui would see it: the jobs and the cluster of a Maui snapshot."""

from __future__ import annotations

import functools
import grp
import pwd
from collections.abc import Iterable, Mapping
from typing import Any

from ...schedulers.base import Job, Scheduler, State
from ..slurm.policy import amounts
from . import pbs
from .policy import Policy

_DAEMONS_OWN = dict.fromkeys(("BYPASS", "SPVIOLATION"), "only a running Maui knows the value")
_NOT_IN_A_PLAIN_LISTING = dict.fromkeys(
    ("ACCOUNT", "FSACCOUNT", "NODE", "MEM", "SWAP", "DISK", "PE"),
    "only a job's owner, queue, processors and walltime are read from this scheduler",
)
_DEFAULT_WALLTIME = 8_639_999
# Where Maui looks for a default, first to last. True stands for the DEFAULT credential of that kind.
_ACCOUNT_SOURCES = (("user", False), ("group", False), ("qos", False), ("user", True), ("group", True))
_QOS_SOURCES = (
    *((kind, default) for kind in ("user", "group", "account") for default in (False, True)),
    ("class", False),
)

Details = Mapping[str, Mapping[str, Any]]


def observe(scheduler: Scheduler, policy: Policy) -> dict[str, Any]:
    unknown = dict(_DAEMONS_OWN)
    details: Details
    if scheduler.name in ("torque", "pbs"):
        listed, details, cluster = pbs.observe(scheduler, policy)
    elif scheduler.name == "slurm":
        listed, (details, cluster) = scheduler.describe(), _slurm(scheduler)
    else:
        # With processors alone a job's equivalent is its own count, whatever the cluster's.
        listed, details, cluster = scheduler.describe(), {}, {"procs": 1}
        unknown.update(_NOT_IN_A_PLAIN_LISTING)
    now = int(scheduler.head.now())
    jobs, ineligible = [], []
    for job in listed:
        own = dict(details.get(job.id, {}))
        reason = own.pop("ineligible", "") or (job.state in (State.HELD, State.ERROR) and job.state.value)
        if not reason and job.state is State.PENDING:
            record = {**_plain(job, now), **{key: value for key, value in own.items() if value}}
            reason = _take_credentials(policy, record, checks_access=scheduler.name == "torque")
            if not reason:
                jobs.append(record)
        if reason:
            ineligible.append(
                {"id": job.id, "name": job.name, "owner": job.owner, "queue": job.queue, "reason": reason}
            )
    jobs.sort(key=lambda job: job["submit_time"])
    return {"model": "maui", "now": now, "cluster": cluster, "unknown": unknown, "jobs": jobs, "ineligible": ineligible}


def _plain(job: Job, now: int) -> dict[str, Any]:
    return {
        "name": job.id,
        "job_name": job.name,
        "user": job.owner,
        "group": _primary_group(job.owner),
        "class": job.queue or None,
        "submit_time": int(job.submitted or now),
        "requested_walltime": int(min(job.time_limit or _DEFAULT_WALLTIME, _DEFAULT_WALLTIME)),
        "requests": [{"tasks": job.slots or 1}],
    }


@functools.cache
def _primary_group(user: str) -> str | None:
    try:
        return grp.getgrgid(pwd.getpwnam(user).pw_gid).gr_name
    except KeyError:
        return None


def _take_credentials(policy: Policy, job: dict[str, Any], checks_access: bool) -> str:
    """Give a job its account and QOS, by ADEF, QDEF and QLIST. Returns why Maui defers the job, if it does."""
    job["account"] = job.get("account") or next(filter(None, _defaults(policy, job, _ACCOUNT_SOURCES, "adef")), None)
    asked = job.get("qos")
    # Another scheduler has already granted the QOS that its job has.
    allowed = _allowed_qos(policy, job) if checks_access else None
    choices = filter(None, (asked, *_defaults(policy, job, _QOS_SOURCES, "qdef")))
    job["qos"] = next((qos for qos in choices if allowed is None or qos in allowed), "DEFAULT")
    return f"it may not use the QOS {asked}" if asked and asked != job["qos"] and policy.defers else ""


def _defaults(policy: Policy, job: Mapping[str, Any], sources: Iterable[tuple[str, bool]], key: str) -> list[str]:
    return [getattr(policy.credential(kind, "DEFAULT" if default else job.get(kind)), key) for kind, default in sources]


def _allowed_qos(policy: Policy, job: Mapping[str, Any]) -> frozenset[str]:
    own = {kind: policy.credential(kind, job[kind]) for kind in ("user", "group", "account", "class") if job.get(kind)}
    for credential in own.values():
        if credential.qmode == "^":
            return credential.qlist
    if narrowing := [credential.qlist for credential in own.values() if credential.qmode == "&"]:
        return frozenset.intersection(*narrowing)
    lists = (credential.qlist or policy.credential(kind, "DEFAULT").qlist for kind, credential in own.items())
    return frozenset({"DEFAULT"}).union(*lists)


def _slurm(scheduler: Scheduler) -> tuple[Details, dict[str, int]]:
    from ...schedulers.slurm import sprio, squeue

    listing = squeue.Listing(("JobArrayID", "Reason", "GroupName", "Account", "QOS", "EligibleTime", "tres-alloc"))
    details = {}
    for job, reason, group, account, qos, eligible, tres in listing.rows(scheduler.ask(listing.command("-t", "PD"))):
        asked = amounts(tres)
        tasks = int(asked.get("tres_cpu", 1)) or 1
        memory = int(asked.get("tres_mem", 0)) // tasks
        details[job] = {
            "ineligible": reason.startswith(sprio.NOT_ELIGIBLE) and reason,
            "group": group,
            "account": account.replace("(null)", ""),
            "qos": qos.replace("(null)", ""),
            "system_queue_time": eligible.isdigit() and int(eligible),
            "requests": [{"nodes": int(asked.get("tres_node", 1)), "tasks": tasks, "mem_mb_per_task": memory}],
        }
    rows = scheduler.ask(squeue.command("sinfo", "--all", "--noheader", "--Node", "--format=%N %c %m")).splitlines()
    nodes = [row.split() for row in set(rows)]  # a node has a row for each of its partitions
    return details, {"procs": sum(int(node[1]) for node in nodes), "mem_mb": sum(int(node[2]) for node in nodes)}
