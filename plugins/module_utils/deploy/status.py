# SPDX-License-Identifier: GPL-3.0-or-later
"""Is it working? What is deployed on the head and the nodes, and whether it runs."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .. import text
from ..errors import JobwardenError
from ..hostlist import fold, natural
from ..hosts.fleet import Fleet
from ..leftovers.brakes import Brakes
from ..node import audit, deployed, last_sweep
from ..schedulers.base import Scheduler
from . import hooks, timer

VERSION = 1
Result = Mapping[str, Any]


def examine(scheduler: Scheduler, fleet: Fleet, named: Sequence[str] | None) -> dict[str, Any]:
    """Look at this host, which is the head, and visit each node once."""
    fleet.use(scheduler)
    fleet.only_look()
    hosts = fleet.everywhere() if named is None else fleet.machines(named)
    fleet.require(hosts if named else ())
    replies = fleet.ask({host: {"operation": "deployed", "scheduler": scheduler.name} for host in hosts})
    problems = [f"{host} was not checked: {error.cause}" for host, error in sorted(fleet.failures.items())]
    own = deployed.describe(scheduler.name)
    head = {"host": scheduler.head.facts.hostname, "version": own["version"], "pause": _pause(own["pause"])}
    hooked = _is_hooked(scheduler.name, problems)
    kind, alive = timer.kind_and_liveness()
    plan = timer.read() if os.path.exists(timer.PLAN) else None
    if kind and plan:
        sweeps = _sweeps(timer.Hosts(plan, fleet, scheduler.head), replies)
    else:  # the timer of 0.1.0 left no plan
        sweeps = dict.fromkeys(replies, "unknown" if kind else "none")
    result = {
        "version": VERSION,
        "scheduler": scheduler.name,
        "head": head,
        "epilog_hooked": hooked,
        "timer": {"kind": kind, "alive": alive, "minutes": plan.minutes if plan else None},
        "last_sweep": _last_sweep(scheduler.head.facts.uid),
        "nodes": [_node(host, replies[host], hooked, sweeps[host]) for host in sorted(replies, key=natural)],
        "hosts": fleet.coverage(),
        "notes": fleet.notes(),
    }
    if scheduler.head.facts.uid != 0:
        result["notes"] = [*fleet.notes(), "Only root can see the last sweep."]
    deployed_for = time.time() - os.path.getmtime(timer.PLAN) if plan and scheduler.head.facts.uid == 0 else 0
    problems += [*_head_problems(result, deployed_for), *_node_problems(result)]
    return {**result, "problems": problems, "failed": bool(problems), "msg": " ".join(problems)}


def _is_hooked(scheduler: str, problems: list[str]) -> bool | None:
    """None if the scheduler could not say, or has no epilog of ours."""
    try:
        return hooks.is_hooked(scheduler)
    except JobwardenError as error:
        problems.append(f"Whether the epilog is hooked in is not known: {error}")
        return None


def _sweeps(hosts: timer.Hosts, replies: Mapping[str, Result]) -> dict[str, str]:
    """What the timer's sweeps do on each host."""
    named = hosts.enforced()
    enforced = set(replies if named is None else named)
    return {
        host: "ends" if host in enforced and reply["enforce"] and hosts.brakes(host, Brakes()).enforce else "logs"
        for host, reply in replies.items()
    }


def _node(host: str, reply: Result, hooked: bool | None, sweeps: str) -> dict[str, Any]:
    epilog = "logs" if reply["epilog"] == "ends" and not reply["enforce"] else reply["epilog"]
    if epilog == "missing" and not hooked:
        epilog = "none"
    return {
        "host": host,
        "version": reply["version"],
        "epilog": epilog,
        "timer": sweeps,
        "pause": _pause(reply["pause"]),
    }


def _pause(pause: Result | None) -> Result | None:
    return pause and {**pause, "since": audit.timestamp(pause["since"])}


def _last_sweep(uid: int) -> Result | None:
    found = last_sweep.read() if uid == 0 else None
    return found and {**found, "time": audit.timestamp(found["time"]), "age": round(time.time() - found["time"])}


def _head_problems(result: Result, deployed_for: float) -> Iterator[str]:
    """A timer whose sweeps stop at a wrong option has never recorded one, so its own age counts then."""
    schedule, last = result["timer"], result["last_sweep"]
    quiet_for = last["age"] if last else deployed_for
    if schedule["kind"] and not schedule["alive"]:
        how = "systemctl start jobwarden-sweep.timer" if schedule["kind"] == "systemd" else "start cron"
        yield f"The timer is installed but not running, so there are no sweeps. To mend that: {how}"
    if last and last["failed"]:
        yield f"The last sweep failed: {last['summary']}"
    elif schedule["alive"] and schedule["minutes"] and quiet_for > 3 * 60 * schedule["minutes"]:
        yield "Three sweeps in a row were due and did not finish. See /var/log/jobwarden-sweep.txt"


def _node_problems(result: Result) -> Iterator[str]:
    nodes = result["nodes"]
    if missing := [node["host"] for node in nodes if node["epilog"] == "missing"]:
        yield f"{fold(missing)}: the scheduler runs an epilog that is missing there, which takes a node out of service."
    ending = [node["host"] for node in nodes if node["epilog"] == "ends" and not node["pause"]]
    if result["head"]["pause"] and result["epilog_hooked"] and ending:
        yield f"{fold(ending)}: the epilog still ends processes, though the head is paused. To stop it: jobwarden pause"


def lines(result: Result) -> list[str]:
    """The result, for a person. Nodes that are alike share a row."""
    head = result["head"]
    hooked = {True: "hooked in", False: "not hooked in", None: "none known"}[result["epilog_hooked"]]
    facts = [
        f"Head:        {head['host']}, {result['scheduler']}, jobwarden {head['version'] or 'not deployed'}",
        f"Pause:       {_pause_text(head['pause']) or 'none on the head'}",
        f"Epilog:      {hooked}",
        f"Timer:       {_timer_text(result['timer'])}",
        f"Last sweep:  {_sweep_text(result['last_sweep'])}",
    ]
    alike: dict[tuple[str, ...], list[str]] = {}
    for node in result["nodes"]:
        pause = "no" if not node["pause"] else "with the fleet" if node["pause"]["fleet"] else "on its own"
        epilog = node["epilog"] if result["epilog_hooked"] or node["epilog"] == "none" else f"({node['epilog']})"
        alike.setdefault((node["version"] or "-", epilog, node["timer"], pause), []).append(node["host"])
    rows = [(fold(hosts), *row) for row, hosts in alike.items()]
    table = ["", *text.table(("HOSTS", "VERSION", "EPILOG", "TIMER", "PAUSED"), rows)] if rows else []
    closing = [*result["notes"], *result["problems"]]
    return [*map(text.printable, facts), *table, *([""] if closing else []), *map(text.printable, closing)]


def _pause_text(pause: Result | None) -> str:
    if not pause:
        return ""
    by, reason = pause["who"] and f" by {pause['who']}", pause["reason"] and f" ({pause['reason']})"
    return f"PAUSED since {pause['since'][:19]}Z{by}{reason}"


def _timer_text(schedule: Result) -> str:
    if not schedule["kind"]:
        return "none"
    every = f", every {schedule['minutes']} min" if schedule["minutes"] else ""
    return f"{schedule['kind']}{every}, {'running' if schedule['alive'] else 'NOT RUNNING'}"


def _sweep_text(last: Result | None) -> str:
    return f"{text.span(last['age'])} ago, by {last['who']}: {last['summary']}" if last else "none recorded"
