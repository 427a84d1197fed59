# SPDX-License-Identifier: GPL-3.0-or-later
"""One switch for everything that ends processes unasked.

Sweeps and event rules look at the head's pause file. An epilog asks nobody, and sees only its own node's. So pausing
the fleet puts a file on the head and on every node, and the head keeps a list of the nodes that may have one.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..errors import JobwardenError, UsageError
from ..hostlist import fold, natural
from ..hosts.fleet import Fleet
from ..hosts.head import Head
from ..hosts.resolver import HostState
from ..node import audit, pause, settings, storage
from ..schedulers.base import Scheduler
from ..text import printable
from . import timer

VERSION = 1
Result = dict[str, Any]


class Switch:
    """It works on this host, which is the head. `choose` gives the scheduler, which may be what is broken."""

    def __init__(self, head: Head, choose: Callable[[], Scheduler], fleet: Fleet) -> None:
        if head.facts.uid != 0:
            raise UsageError("only root can pause jobwarden or lift a pause")
        self.head, self.choose, self.fleet = head, choose, fleet
        self.problems: list[str] = []

    def pause(self, hosts: Sequence[str] | None, reason: str = "") -> Result:
        """Pause the fleet, or give only these hosts a pause of their own."""
        # The head first, whatever becomes of the rest.
        changed = hosts is None and pause.start(self._note(True, reason))["changed"]
        with _one_at_a_time():
            return self._pause(hosts, reason, changed)

    def resume(self, hosts: Sequence[str] | None) -> Result:
        """Lift the fleet's pause, or any pause on these hosts. A node's own pause outlasts the fleet's."""
        with _one_at_a_time():
            if hosts is not None:
                return self._resume(self._machines(hosts), own_too=True)
            changed = pause.end(own_too=True)["changed"]
            return self._resume(self._machines(None), changed=changed)

    def sync(self) -> Result:
        """Make the nodes follow the head's pause file, however that came or went."""
        with _one_at_a_time():
            while True:
                was_paused = storage.is_paused()
                result = self._spread() if was_paused else self._resume(self._machines(_listed()) if _listed() else [])
                if storage.is_paused() == was_paused:  # systemd does not tell of a change that comes while we run
                    return result
                self.problems = []

    def _spread(self) -> Result:
        reason = f"{settings.load()['pause_file']} exists on {self.head.facts.hostname}"
        return self._pause(None, reason, changed=False)

    def _note(self, fleet: bool, reason: str) -> dict[str, Any]:
        return {"fleet": fleet, "who": self.head.facts.who, "reason": reason}

    def _pause(self, named: Sequence[str] | None, reason: str, changed: bool) -> Result:
        hosts, note = self._machines(named), self._note(named is None, reason)
        if named is None:
            hosts = list(dict.fromkeys([*hosts, *_listed()]))
            _save_list({*_listed(), *(host for host in hosts if not self._is_off(host))})
        self.fleet.require(hosts)
        replies = self.fleet.ask({host: {"operation": "pause", "note": note} for host in hosts})
        return self._result("pause", hosts, replies, changed, reason)

    def _resume(self, hosts: Sequence[str], own_too: bool = False, changed: bool = False) -> Result:
        # A host that is down matters only if it was named, or may hold the fleet's pause.
        needed = list(hosts) if own_too else _listed()
        self.fleet.require(needed)
        replies = self.fleet.ask({host: {"operation": "resume", "own_too": own_too} for host in [*hosts, *needed]})
        if not own_too:
            _save_list(set(needed) - replies.keys())
        return self._result("resume", [*needed, *self.fleet.failures], replies, changed)

    def _machines(self, named: Sequence[str] | None) -> list[str]:
        try:
            self.fleet.use(self.choose())
            return self.fleet.everywhere() if named is None else self.fleet.machines(named)
        except JobwardenError as error:
            if named is not None:
                return list(named)
            self.problems.append(f"The nodes could not be listed: {error}. Run again, or name them with --hosts.")
        # Jobs still end while the scheduler is down, and the timer knows on which nodes their epilogs enforce.
        with contextlib.suppress(JobwardenError):
            return [address or name for name, address in timer.read().enforced]
        return []

    def _is_off(self, host: str) -> bool:
        return self.fleet.host(host).state is HostState.OFF

    def _result(
        self, action: str, needed: Iterable[str], replies: Mapping[str, Any], changed: bool, reason: str = ""
    ) -> Result:
        missed = sorted(set(needed) - replies.keys(), key=natural)
        paused = sorted((host for host, reply in replies.items() if reply["pause"]), key=natural)
        result = {
            "version": VERSION,
            "action": action,
            "changed": changed or any(reply["changed"] for reply in replies.values()),
            "head": self.head.facts.hostname,
            "head_paused": storage.is_paused(),
            "paused": paused,
            "not_paused": sorted(replies.keys() - set(paused), key=natural),
            "not_reached": missed,
        }
        self.problems += self._not_reached(action, missed)
        if result["changed"]:
            entry = {"event": action, "who": self.head.facts.who, "reason": reason, "hosts": fold(replies)}
            try:
                audit.append("audit", [entry])
            except JobwardenError as error:
                self.problems.append(str(error))
        return {**result, "problems": self.problems, "failed": bool(self.problems), "msg": " ".join(self.problems)}

    def _not_reached(self, action: str, hosts: Sequence[str]) -> list[str]:
        by_cause: dict[str, list[str]] = {}
        for host in hosts:
            failure = self.fleet.failures.get(host)
            by_cause.setdefault(failure.cause if failure else "powered down", []).append(host)
        effect = (
            "NOT paused, so an epilog there may still end processes" if action == "pause" else "may still be paused"
        )
        return [f"{fold(some)}: {effect} ({cause}). Run again when it is back." for cause, some in by_cause.items()]


def lines(result: Mapping[str, Any]) -> list[str]:
    """The result, for a person."""
    said = []
    paused, running = fold(result["paused"]), fold(result["not_paused"])
    if result["head_paused"]:
        said.append(f"{result['head']} is paused: sweeps and event rules only report. To go on: jobwarden pause --off")
    elif result["action"] == "resume":
        said.append(f"{result['head']} is not paused.")
    if result["action"] == "pause" and paused:
        said.append(f"Paused, epilogs included: {paused}")
    elif paused:
        said.append(f"Still paused on its own: {paused}. To lift that: jobwarden pause --off --hosts '{paused}'")
    if running:
        said.append(f"Not paused: {running}")
    return [printable(line) for line in [*said, *result["problems"]]]


@contextlib.contextmanager
def _one_at_a_time() -> Iterator[None]:
    """Making the head's file starts the timer's own sync, which must not undo a `pause --off` that follows."""
    storage.make_directory(storage.state_directory())
    with open(storage.state_directory("pause.lock"), "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _list_path() -> str:
    return f"{settings.load()['pause_file']}.hosts"  # the timer's script knows this name


def _listed() -> list[str]:
    """The nodes that may hold the fleet's pause."""
    try:
        with open(_list_path(), encoding="utf-8") as file:
            return [str(host) for host in json.load(file)["hosts"]]
    except FileNotFoundError:
        return []
    except (ValueError, LookupError, TypeError):
        raise JobwardenError(f"{_list_path()} is damaged. Remove it and run again.") from None


def _save_list(hosts: set[str]) -> None:
    if hosts:
        storage.write_atomically(_list_path(), json.dumps({"version": VERSION, "hosts": sorted(hosts)}) + "\n", 0o644)
    else:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(_list_path())
