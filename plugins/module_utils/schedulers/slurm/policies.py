# SPDX-License-Identifier: GPL-3.0-or-later
"""What tells Slurm's users apart: the groups and accounts of partitions, and the limits in its database."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from ...errors import SchedulerError
from ...node.commands import Command
from ..queue_state import Kind, Policy
from . import Slurm, squeue

_SHARED = ("GrpTRES", "GrpTRESMins", "GrpTRESRunMins", "GrpJobs", "GrpSubmit", "GrpWall")
_PER_JOB = ("MaxTRES", "MaxTRESPerNode", "MaxTRESMins", "MaxWall")
_PER_USER = ("MaxTRESPU", "MaxJobsPU", "MaxSubmitPU")
_PER_ACCOUNT = ("MaxTRESPA", "MaxJobsPA", "MaxSubmitPA")
ASSOCIATION = ("Account", "User", "Partition", "ParentName", *_SHARED, *_PER_JOB, "MaxJobs", "MaxSubmit")
QOS = ("Name", "Priority", *_SHARED, *_PER_JOB, *_PER_USER, *_PER_ACCOUNT)

_NOT_SETTINGS = ("BOOT_TIME", "HASH_VAL", "NEXT_JOB_ID")

Partitions = Mapping[str, Mapping[str, str]]


def read(slurm: Slurm) -> list[Policy]:
    vars(slurm).pop("config", None)  # it is cached, and a watcher wants to see it change
    config = {name: value.strip() for name, value in slurm.config.items() if name not in _NOT_SETTINGS}
    partitions = read_partitions(slurm)
    associations = qos = ""
    if "slurmdbd" in config.get("AccountingStorageType", ""):
        show = ("sacctmgr", "--noheader", "--parsable2", "show")
        commands = [
            squeue.command(*show, "assoc", f"cluster={config['ClusterName']}", f"format={','.join(ASSOCIATION)}"),
            squeue.command(*show, "qos", f"format={','.join(QOS)}"),
        ]
        associations, qos = slurm.ask_all(commands)
    return [
        *_groups(slurm, partitions),
        *parse_associations(associations, partitions),
        *parse_qos(qos, partitions),
        Policy(Kind.CONFIG, "global", config),
        *(Policy(Kind.CONFIG, f"partition {name}", values) for name, values in partitions.items()),
    ]


def read_partitions(slurm: Slurm) -> dict[str, dict[str, str]]:
    text = slurm.ask(squeue.command("scontrol", "--all", "--oneliner", "show", "partition"))
    found = (dict(re.findall(r"(\w+)=(\S*)", line)) for line in text.splitlines() if line.startswith("PartitionName="))
    return {values["PartitionName"]: values for values in found}


def _named(partitions: Partitions, *keys: str) -> set[str]:
    names = {name for values in partitions.values() for key in keys for name in values.get(key, "").split(",")}
    return names - {"", "ALL", "(null)"}


def _groups(slurm: Slurm, partitions: Partitions) -> Iterator[Policy]:
    """A group that a partition allows is an access list."""
    groups = sorted(_named(partitions, "AllowGroups"))
    if not groups:
        return
    output = slurm.head.run(Command(["getent", "group", "--", *groups]))
    if output.status not in (0, 2):  # 2 says that one of them does not exist
        raise SchedulerError(f"getent failed: {output.words}")
    listed = {line.partition(":")[0]: line.rpartition(":")[2] for line in output.stdout.splitlines()}
    for group in groups:
        members = (f"@{group}", *sorted(filter(None, listed.get(group, "").split(","))))
        yield Policy(Kind.ACCESS_LIST, group, {"entries": ",".join(members)}, True, members)


def _table(text: str, fields: tuple[str, ...]) -> Iterator[dict[str, str]]:
    """Rows, without their empty cells."""
    for line in text.splitlines():
        cells = line.split("|")
        if len(cells) != len(fields):
            raise SchedulerError("sacctmgr's listing is cut short or is not what was asked for")
        yield {field: cell for field, cell in zip(fields, cells) if cell}


def parse_associations(text: str, partitions: Partitions) -> Iterator[Policy]:
    """An account is a project, and a user's limits in one are a quota."""
    restricted = _named(partitions, "AllowAccounts", "DenyAccounts")
    accounts: dict[str, dict[str, str]] = {name: {} for name in sorted(restricted)}
    for row in _table(text, ASSOCIATION):
        account, user, partition = (row.pop(field, "") for field in ASSOCIATION[:3])
        if not user:
            accounts[account] = row
        elif row := {field: cell for field, cell in row.items() if field != "ParentName"}:
            name = "/".join(filter(None, (account, user, partition)))
            yield Policy(Kind.QUOTA, name, row, members=(user,), scope=f"project {account}")
    for name, values in accounts.items():
        line = [name]
        while (parent := accounts.get(line[-1], {}).get("ParentName")) and parent not in line:
            line.append(parent)
        # The limits of root are everybody's, and tell no one apart.
        limited = any(accounts.get(each, {}).keys() - {"ParentName"} for each in line if each != "root")
        yield Policy(Kind.PROJECT, name, values, used=limited or not restricted.isdisjoint(line))


def parse_qos(text: str, partitions: Partitions) -> Iterator[Policy]:
    """A QOS holds for the jobs that ask for it, and for all those of a partition that has it."""
    for row in _table(text, QOS):
        name = row.pop("Name")
        users, accounts = ("*",) * any(field in row for field in _PER_USER), any(field in row for field in _PER_ACCOUNT)
        scopes = {f"qos {name}": f"qos={name}"}
        for partition, values in partitions.items():
            if values.get("QoS") == name:
                scopes[f"qos {name} of partition {partition}"] = f"partition={partition}"
        for title, scope in scopes.items():
            yield Policy(Kind.QUOTA, title, row, members=users, scope=scope, per_project=accounts)
