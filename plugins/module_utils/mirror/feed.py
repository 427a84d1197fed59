# SPDX-License-Identifier: GPL-3.0-or-later
"""A watcher's events as a rulebook gets them: safe to hand to Ansible, and with one more that gathers ended runs."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import UsageError
from ..hosts.head import Head
from ..hosts.transports.openssh import OpenSSH
from ..node import settings, storage
from ..schedulers import choose
from ..schedulers.category_rules import matches
from ..schedulers.queue_state import Condition, Queue
from ..schedulers.readers import reader_for
from .saved import SavedPicture
from .watcher import INTERVAL, POLICY_INTERVAL, Pace, Watcher

_OUT_OF_REACH = {Condition.UNKNOWN, Condition.DOWN}
# The marks of a template, of a header that sets other marks, and of a vault; and the escape itself.
_MARKS = re.compile(r"[{}#$%]")
_KINDS = {
    "scheduler": str,
    "scheduler_host": str,
    "state": str,
    "environment": dict,
    "events": list,
    "search_limit": int,
}


class Options(NamedTuple):
    scheduler: str = "auto"
    scheduler_host: str = "localhost"
    environment: Mapping[str, str] = {}
    events: Sequence[str] = ("*",)
    state: str = ""
    interval: float = INTERVAL
    policy_interval: float = POLICY_INTERVAL
    search_limit: int = 32

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Options:
        given = {name: value for name, value in arguments.items() if value is not None}
        for name, value in given.items():
            if name not in cls._fields:
                raise UsageError(f"the event source has no option {name!r}; it has {', '.join(cls._fields)}")
            if not isinstance(value, _KINDS.get(name, object)):
                raise UsageError(f"the event source's {name} is {value!r}; it takes a {_KINDS[name].__name__}")
        return cls(**given)


class Feed:
    def __init__(self, arguments: Mapping[str, Any], warn: Callable[[str], object]) -> None:
        self.options = options = Options.of(arguments)
        pace = Pace(options.interval, options.policy_interval).checked()
        self._transport = OpenSSH(settings.load()["python"])
        environment = {name: str(value) for name, value in options.environment.items()}
        scheduler = choose(Head(self._transport, options.scheduler_host, environment=environment), options.scheduler)
        saved = SavedPicture(_state_file(options.state, scheduler.name), scheduler.name) if options.state else None
        self.watcher = Watcher(reader_for(scheduler), pace, warn, saved)

    def poll(self) -> list[dict[str, Any]]:
        lines = self.watcher.poll()
        everywhere = hosts_to_search(self.watcher.mirror.queues.values(), self.options.search_limit) if lines else []
        if ended := by_owner(lines, everywhere):
            stamp = {name: lines[0][name] for name in ("time", "scheduler", "version")}
            lines.append({"event": "runs_ended", "job": None, "ended": ended, **stamp})
        return [inert(line) for line in lines if matches([line["event"]], self.options.events)]

    def close(self) -> None:
        self._transport.close()
        if self.watcher.saved:
            self.watcher.saved.close()


def _state_file(name: str, scheduler: str) -> str:
    path = os.path.expanduser(name.replace("{scheduler}", scheduler))
    if not os.path.isabs(path):
        path = storage.state_directory("watch", path)
        storage.make_directory(os.path.dirname(path))
    return path


def hosts_to_search(queues: Iterable[Queue], limit: int) -> list[str]:
    """Where to look for a job that was never seen on a host: everywhere, if that is few enough."""
    hosts = list(dict.fromkeys(queue.host for queue in queues if _OUT_OF_REACH.isdisjoint(queue.conditions)))
    return hosts if len(hosts) <= limit else []


def by_owner(lines: Iterable[Mapping[str, Any]], everywhere: Sequence[str]) -> list[dict[str, Any]]:
    """The runs that ended. Their owner goes with them because schedulers forget it, and cleanup must not guess."""
    found: dict[str, tuple[dict[str, None], dict[str, None]]] = {}
    for line in lines:
        ended = line["event"] in ("job_ended", "task_ended")
        if places := ended and (line["hosts"] if line["hosts_known"] else everywhere):
            jobs, hosts = found.setdefault(line["owner"], ({}, {}))
            jobs[line.get("raw_id", line["job"])] = None
            hosts.update(dict.fromkeys(places))
    return [{"owner": owner, "jobs": list(jobs), "hosts": list(hosts)} for owner, (jobs, hosts) in found.items()]


def inert(value: Any) -> Any:
    """ansible-rulebook hands an event to a playbook as extra variables, whose text Ansible runs as templates."""
    if isinstance(value, str):
        return _MARKS.sub(lambda mark: f"%{ord(mark[0]):02X}", value)
    if isinstance(value, dict):
        return {inert(key): inert(item) for key, item in value.items()}
    return list(map(inert, value)) if isinstance(value, list) else value
