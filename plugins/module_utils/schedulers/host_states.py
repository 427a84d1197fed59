# SPDX-License-Identifier: GPL-3.0-or-later
"""The state of each host under the schedulers whose queues are not tied to hosts."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from ..node.commands import Command
from . import lsf, moab, pbs, torque
from .queue_state import Condition, Queue
from .xml_reply import elements

# A host that is full takes jobs again by itself, so it counts as open. Moab's Busy is full; PBS's busy is not.
_OPEN = frozenset(
    (
        *("free", "job-busy", "job-exclusive", "job-sharing", "time-shared", "provisioning", "wait-provisioning"),
        *("sleep", "idle", "running", "Busy", "ok", "closed_full", "closed_excl"),
    )
)
_CONDITIONS = {
    **dict.fromkeys(("down", "unavail"), Condition.DOWN),
    **dict.fromkeys(("state-unknown", "unknown", "stale", "unresolvable", "unreach", "closed_lim"), Condition.UNKNOWN),
    **dict.fromkeys(("offline", "closed_adm"), Condition.DISABLED),
    **dict.fromkeys(("reserve", "resv-exclusive"), Condition.RESERVED),
    **dict.fromkeys(("drain", "drained"), Condition.DRAINED),
    **dict.fromkeys(("busy", "closed_busy"), Condition.OVERLOADED),
    "draining": Condition.DRAINING,
    "maintenance": Condition.MAINTENANCE,
    "closed_lock": Condition.SUSPENDED,
    "closed_wind": Condition.CALENDAR_DISABLED,
}


def _host(name: str, state: str, slots: str = "", used: str = "", load: str = "", message: str = "") -> Queue:
    words = [word.lower() for word in re.findall(r"[\w-]+", state) if _OPEN.isdisjoint((word, word.lower()))]
    conditions = tuple(dict.fromkeys(_CONDITIONS.get(word, Condition.OTHER) for word in words))
    total, taken = (int(text) if text.isdecimal() else None for text in (slots, used))
    average = float(load) if re.fullmatch(r"\d+(?:\.\d+)?", load) else None
    return Queue("", name, total, taken, average, conditions, state or None, message)


def _pbs(text: str) -> Iterator[Queue]:
    for name, values in pbs.vnodes(text):
        slots, used = (values.get(f"resources_{kind}.ncpus", "") for kind in ("available", "assigned"))
        yield _host(name, values.get("state", ""), slots, used, message=values.get("comment", ""))


def _torque(xml: str) -> Iterator[Queue]:
    for node in torque.node_elements(xml):
        name, state, slots, jobs, status, note = (
            node.findtext(tag, "") for tag in ("name", "state", "np", "jobs", "status", "note")
        )
        # Each job follows the slots that it has: 0-2,5/17.server
        spans = re.findall(r"(?:^|,)\s*(\d+)(?:-(\d+))?(?=[,/])", jobs)
        used = sum(int(last or first) - int(first) + 1 for first, last in spans)
        yield _host(name, state, slots, str(used), "".join(re.findall(r"loadave=([\d.]+)", status)[:1]), note)


def _moab(xml: str) -> Iterator[Queue]:
    for node in elements(xml, "node", ("Data",), "mdiag"):
        name, state, slots, free, load = (
            node.get(key, "") for key in ("NODEID", "NODESTATE", "RCPROC", "RAPROC", "LOAD")
        )
        if name != "GLOBAL":
            host = _host(name, state, slots, load=load)
            counted = not host.conditions and slots.isdecimal() and free.isdecimal()
            yield host._replace(used=int(slots) - int(free) if counted else None)


def _lsf(text: str) -> Iterator[Queue]:
    header, *rows = map(str.split, text.splitlines() or [""])
    for values in (dict(zip(header, row)) for row in rows if row):
        yield _host(*(values.get(column, "") for column in ("HOST_NAME", "STATUS", "MAX", "NJOBS")))


def _loadleveler(text: str) -> Iterator[Queue]:
    for name, _, state in (line.partition("!") for line in text.split()):
        yield _host(name, state)


LISTINGS: dict[str, tuple[Command, Callable[[str], Iterator[Queue]]]] = {
    "pbs": (pbs.NODES, _pbs),
    "torque": (torque.NODES, _torque),
    "moab": (moab.NODES, _moab),
    "lsf": (lsf.HOSTS, _lsf),
    "loadleveler": (Command(["llstatus", "-r", "%n", "%sta"]), _loadleveler),
}
