# SPDX-License-Identifier: GPL-3.0-or-later
"""Ask Slurm for each waiting job's priority and for all that goes into it. The answer is a priority snapshot."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...errors import SchedulerError
from ...node.commands import Command, Output
from ..base import trusted
from . import Slurm, squeue, versions

_FIELDS = (
    *("JobID", "JobArrayID", "Name", "UserName", "Partition", "Reason", "PriorityLong", "Account", "QOS"),
    *("SubmitTime", "AccrueTime", "TimeLimit", "tres-alloc"),
)
# Each factor by its weight's name, with sprio's letter for it: lower case for the factor, upper case for the points.
_FACTORS = {
    "age": ("PriorityWeightAge", "a"),
    "association": ("PriorityWeightAssoc", "b"),
    "fairshare": ("PriorityWeightFairShare", "f"),
    "job_size": ("PriorityWeightJobSize", "j"),
    "partition": ("PriorityWeightPartition", "p"),
    "qos": ("PriorityWeightQOS", "q"),
}
NOT_ELIGIBLE = ("JobHeld", "Dependency", "BeginTime")
_NO_NICE = str(-(2**31))
_IDS_PER_COMMAND = 2000


def observe(slurm: Slurm, thorough: bool) -> dict[str, Any]:
    """Unless `thorough`, leave out what only a factor that is now unweighted would need."""
    settings = {name: value for name, value in slurm.config.items() if name.startswith("Priority")}
    if settings.get("PriorityType") != "priority/multifactor":
        raise SchedulerError(
            f"Slurm's PriorityType is {settings.get('PriorityType')}: jobs go in order of arrival, and a priority has "
            "no parts. To try a Maui policy on this queue, add --model maui --config FILE."
        )
    spelled = {name.lower(): value for name, value in settings.items()}  # FairShare or Fairshare, by version
    weights = {factor: int(spelled.get(name.lower(), "0")) for factor, (name, _) in _FACTORS.items()}
    # The factor has seven decimals and the points have none, so which is the finer depends on the weight.
    scales = {factor: weight if 0 < weight < 10**7 else 0 for factor, weight in weights.items()}
    letters = [letter if scales[factor] else letter.upper() for factor, (_, letter) in _FACTORS.items()]
    listing = squeue.Listing(_FIELDS)
    if versions.has(versions.SEVERAL_QOS, slurm.config):
        letters.append("n")  # the QOS of the row. An older sprio needs the accounting database for that.
    layout = "|".join(f"%{letter}" for letter in ("i", "r", "Y", "y", "N", "S", "T", *letters))
    needed = {
        "sprio": squeue.command("sprio", "--local", "--noheader", f"--format={layout}"),
        "squeue": listing.command("--states=pending"),
        "partitions": squeue.command("scontrol", "--all", "--oneliner", "show", "partition"),
        "nodes": squeue.command("sinfo", "--all", "--noheader", "--format=%D/%C"),
    }
    optional = {name: command for name, command in _accounting(slurm).items() if thorough or weights[name]}
    outputs = dict(zip([*needed, *optional], slurm.head.run_all([*needed.values(), *optional.values()])))
    texts = {name: trusted(command, outputs[name]) for name, command in needed.items()}
    try:
        ranked = [line.split("|") for line in texts["sprio"].splitlines()]
        queue = {row[0]: row for row in listing.rows(texts["squeue"])}
        # squeue folds a task that has a record of its own back into its array, unless it is asked for by id.
        folded = sorted({row[0] for row in ranked} - queue.keys())
        for start in range(0, len(folded), _IDS_PER_COMMAND):
            ids = ",".join(folded[start : start + _IDS_PER_COMMAND])
            reply = slurm.head.run(listing.command("--states=pending", "--array", f"--jobs={ids}"))
            queue = {**{row[0]: row for row in listing.rows(reply.stdout)}, **queue}
        accounts = _Accounts({name: outputs[name] for name in optional})
        nodes, *_, cpus = map(int, (texts["nodes"].split() or ["0/0"])[0].split("/"))
        jobs = list(_jobs(ranked, queue, [scale or 1 for scale in scales.values()], accounts))
        partitions = [
            _partition(line) for line in texts["partitions"].splitlines() if line.startswith("PartitionName=")
        ]
    except (ValueError, KeyError) as error:
        raise SchedulerError(f"Slurm's account of its priorities cannot be read ({error})") from None
    listed = {job["id"] for job in jobs}
    return {
        "model": "slurm",
        "now": int(slurm.head.now()),
        "settings": settings,
        "cluster": {"nodes": nodes, "cpus": cpus},
        "partitions": partitions,
        "qos": accounts.qos,
        "highest_association_priority": max(accounts.priorities.values(), default=0),
        "partial": not slurm.sees_every_job(),
        "jobs": jobs,
        "ineligible": [
            {"id": shown, "name": name, "owner": owner, "queue": partition, "reason": _reason(reason)}
            for _, shown, name, owner, partition, reason, *_ in queue.values()
            if shown not in listed
        ],
    }


def _reason(given: str) -> str:
    return given if given.startswith(NOT_ELIGIBLE) else f"not ranked by Slurm yet ({given})"


def _accounting(slurm: Slurm) -> dict[str, Command]:
    """The commands that give each factor that comes from the accounting database."""
    if "slurmdbd" not in slurm.config.get("AccountingStorageType", ""):
        return {}
    show = ("sacctmgr", "--noheader", "--parsable2", "show")
    cluster = f"cluster={slurm.config['ClusterName']}"
    commands = {
        "qos": squeue.command(*show, "qos", "format=name,priority"),
        "association": squeue.command(*show, "assoc", cluster, "format=account,user,partition,priority"),
        "fairshare": squeue.command("sshare", "-amnP", "--format=account,user,partition,fairshare"),
    }
    if slurm.head.facts.uid != 0 and re.search("users|accounts", slurm.config["PrivateData"]):
        del commands["association"]  # the highest priority, by which all are divided, may be hidden
    return commands


class _Accounts:
    """What the database said. It may be down, which leaves the report whole and only limits what-ifs."""

    def __init__(self, outputs: Mapping[str, Output]) -> None:
        def rows(name: str) -> list[list[str]]:
            answered = name in outputs and outputs[name].status == 0
            return [line.strip().split("|") for line in outputs[name].stdout.splitlines()] if answered else []

        self.qos = {name: int(priority or 0) for name, priority in rows("qos")}
        self.priorities = {tuple(key): int(priority or 0) for *key, priority in rows("association")}
        self.shares = {tuple(key): float(share) for *key, share in rows("fairshare") if share}

    def of(self, account: str, user: str, partition: str) -> tuple[int | None, float | None]:
        keys = [(account, user, partition), (account, user, "")]
        priority = next((self.priorities[key] for key in keys if key in self.priorities), None)
        return priority, next((self.shares[key] for key in keys if key in self.shares), None)


def _jobs(
    ranked: Sequence[Sequence[str]], queue: Mapping[str, Sequence[str]], scales: Sequence[int], accounts: _Accounts
) -> Iterator[dict[str, Any]]:
    association = functools.cache(accounts.of)
    shown_priorities = {(row[0], int(row[2])) for row in ranked}
    for raw, partition, priority, normalised, nice, site, tres, *factors in ranked:
        if raw not in queue or queue[raw][5].startswith(NOT_ELIGIBLE):
            continue  # it is running or held, or has started since sprio answered
        _, shown, name, owner, partitions, _, listed, account, qos, submitted, accruing, limit, requested = queue[raw]
        # For a priority that an admin set, sprio does not normalise; with several partitions it prints rubbish.
        fixed = float(normalised) == int(priority) or nice == site == _NO_NICE
        points = {factor: float(text) * scale for factor, text, scale in zip(_FACTORS, factors, scales)}
        own_qos = factors[-1] if len(factors) > len(_FACTORS) else ""
        association_priority, fairshare = association(account, owner, partition)
        yield {
            "id": shown,
            "number": int(raw),
            "name": name,
            "owner": owner,
            "partition": partition,
            "priority": int(listed if fixed else priority),
            "fixed": fixed,
            # For a job in several partitions, sprio applies new partition and TRES weights before the scheduler does.
            "outdated": "," in partitions
            and not fixed
            and not any((raw, int(listed) + step) in shown_priorities for step in (-1, 0, 1)),
            "points": {} if fixed else {**points, **_tres_points(tres), "site": int(site), "nice": -int(nice)},
            "submit_time": int(submitted),
            "accrue_time": int(accruing) if accruing.isdigit() else None,
            "time_limit": limit,
            "tres": requested,
            "qos": qos if own_qos in ("", "(null)") else own_qos,
            "association_priority": association_priority,
            "fairshare": fairshare,
        }


@functools.lru_cache(maxsize=4096)
def _tres_points(text: str) -> dict[str, float]:
    return {f"tres_{name.lower()}": float(value) for name, value in re.findall(r"([^,=]+)=([^,]+)", text)}


def _partition(line: str) -> dict[str, Any]:
    fields = dict(re.findall(r"(\w+)=(\S*)", line))
    return {
        "name": fields["PartitionName"],
        "tier": int(fields["PriorityTier"]),
        "job_factor": int(fields["PriorityJobFactor"]),
        "tres": fields.get("TRES") or f"cpu={fields['TotalCPUs']},node={fields['TotalNodes']}",
    }
