# SPDX-License-Identifier: GPL-3.0-or-later
"""Grid Engine's access lists, projects, quotas and settings, and which of them its scheduler consults."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from ...node.commands import Command, Output
from ..base import trusted
from ..category_rules import matches
from ..queue_state import Kind, Policy
from . import GridEngine, qconf

# Each host is a request of its own to the master, so a watcher rereads only so many at a time, in turn.
HOSTS_PER_READING = 100

_NONE_DEFINED = re.compile(r"no .* defined|No resource quota set found|No cluster queue or queue instance matches")
_LIST_ATTRIBUTES = ("user_lists", "xuser_lists")
_PROJECT_ATTRIBUTES = ("projects", "xprojects")

Attributes = Mapping[str, str]


class Policies:
    def __init__(self, engine: GridEngine) -> None:
        self.engine = engine
        self.types: dict[str, str] = {}  # of the complexes
        self.has_reservations = False
        self._hosts: dict[str, Attributes] = {}  # the one that was read longest ago is first

    def read(self) -> list[Policy]:
        options = ("-sul", "-sprjl", "-spl", "-sel", "-sq *", "-srqs", "-sc", "-ssconf", "-sconf")
        commands = [*(qconf.command(*option.split()) for option in options), Command(["qrstat", "-u", "*"])]
        lists, projects, pes, hosts, queues, quotas, complexes, scheduler, cluster, reservations = self._ask(commands)
        every_host = ["global", *hosts.split()]
        due = self._hosts_due(every_host)
        wanted = {"-su": lists.split(), "-sprj": projects.split(), "-sp": pes.split(), "-se": due}
        lists, projects, pes, hosts = self._ask([_each(option, names) for option, names in wanted.items()])

        for name, host in zip(due, qconf.objects(hosts, "hostname")):
            self._hosts.pop(name, None)
            self._hosts[name] = {key: host.get(key, "") for key in (*_LIST_ATTRIBUTES, *_PROJECT_ATTRIBUTES)}
        for name in self._hosts.keys() - set(every_host):
            del self._hosts[name]
        self.types = {each.name: each.type for each in qconf.complexes(complexes)}
        self.has_reservations = bool(reservations.strip())

        configs = {
            **{f"queue {queue['qname']}": queue for queue in qconf.objects(queues, "qname")},
            **{f"pe {pe['pe_name']}": pe for pe in qconf.objects(pes, "pe_name")},
        }
        # The lists in the cluster's own configuration are checked at submission, and the scheduler never sees them.
        access = _access(lists, projects, list(parse_quotas(quotas)), [*configs.values(), *self._hosts.values()])
        configs["scheduler"] = qconf.one_object(scheduler, "algorithm")
        configs["global"] = qconf.one_object(cluster, "execd_spool_dir")
        rows = (line.split() for line in complexes.splitlines() if not line.startswith("#"))
        configs["complexes"] = {row[0]: " ".join(row[1:]) for row in rows if row}
        return [*access, *(Policy(Kind.CONFIG, name, values) for name, values in configs.items())]

    def _hosts_due(self, hosts: Sequence[str]) -> list[str]:
        present = set(hosts)
        known = [host for host in self._hosts if host in present]
        return [*(host for host in hosts if host not in self._hosts), *known[:HOSTS_PER_READING]]

    def _ask(self, commands: Sequence[Command]) -> list[str]:
        """A qconf with nothing to ask is not run."""
        needed = [command for command in commands if len(command.argv) > 1]
        outputs = iter(self.engine.head.run_all(needed))
        return [_answer(command, next(outputs)) if len(command.argv) > 1 else "" for command in commands]


def _each(option: str, names: Sequence[str]) -> Command:
    return qconf.command(*(word for name in names for word in (option, name)))


def _answer(command: Command, output: Output) -> str:
    """To qconf, having none of something is an error."""
    return "" if _NONE_DEFINED.match(output.words) else trusted(command, output)


def parse_quotas(text: str) -> Iterator[Policy]:
    """`qconf -srqs`."""
    for block in re.sub(r"\s*\\\n\s*", " ", text).split("\n}"):
        pairs = re.findall(r"^\s*(\w+)[ \t]+(.*?)[ \t]*$", block, re.MULTILINE)
        rules = [value for name, value in pairs if name == "limit"]
        values = {name: value for name, value in pairs if name != "limit"}
        if "name" in values:
            # `users *` is one sum for everybody, and `users {*}` is one for each.
            users = [found.strip("{}") for found in _filters("users", rules) if found != "*"]
            yield Policy(Kind.QUOTA, values["name"], {**values, "limits": "\n".join(rules)}, members=tuple(users))


def _filters(name: str, rules: Sequence[str]) -> list[str]:
    found = (re.search(rf"(?:^|\s){name}\s+((?:[^\s,]+,\s*)*\S+)", rule) for rule in rules)
    return ["".join(match[1].split()) for match in found if match]


def _access(lists: str, projects: str, quotas: Sequence[Policy], holders: Sequence[Attributes]) -> list[Policy]:
    def referred(attributes: Sequence[str]) -> set[str]:
        return {name for holder in holders for key in attributes for name in qconf.names(holder.get(key, ""))}

    def in_quotas(name: str) -> list[str]:
        filters = (found for quota in quotas for found in _filters(name, quota.values["limits"].splitlines()))
        return [pattern.lstrip("!") for found in filters for pattern in found.strip("{}").split(",")]

    used_lists = [*referred(_LIST_ATTRIBUTES), *(name[1:] for name in in_quotas("users") if name.startswith("@"))]
    used_projects = [*referred(_PROJECT_ATTRIBUTES), *in_quotas("projects")]
    found = []
    for values in qconf.objects(lists, "name"):
        name, members = values["name"], tuple(qconf.names(values.get("entries", "")))
        found.append(Policy(Kind.ACCESS_LIST, name, values, matches([name], used_lists), members))
    for values in qconf.objects(projects, "name"):
        found.append(Policy(Kind.PROJECT, values["name"], values, matches([values["name"]], used_projects)))
    return [*found, *quotas]
