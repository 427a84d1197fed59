# SPDX-License-Identifier: GPL-3.0-or-later
"""Is there anything on this host to ask the scheduler about? A suspect is only a reason to ask, never a verdict."""

from __future__ import annotations

import math
from collections.abc import Mapping

from ..decide.evidence import ProcessEvidence, Protection
from ..decide.observation import Observation
from ..decide.rules import Rules
from ..decide.runs import Run
from ..decide.snapshot import Process, Snapshot
from ..decide.tracing import trace
from ..decide.verdicts import may_be_judged

_PERSONS = (Protection.LOGIN, Protection.MULTIPLEXER)


def find(snapshot: Snapshot, rules: Rules, min_age: float) -> list[Process]:
    """The processes that no live supervisor and no login accounts for, and supervisors that may hang."""
    host = snapshot.hostname
    traced = trace(Observation({host: snapshot})).processes[host]
    parents = {process.ppid for process in snapshot.processes if not process.is_dead}
    supervised_since: dict[Run, int] = {}
    for process in snapshot.processes:
        if run := process.traits.supervises:
            supervised_since[run] = min(process.start, supervised_since.get(run, process.start))

    def is_suspect(process: Process) -> bool:
        if process.stuck:
            return True
        if process.pid in snapshot.own or snapshot.taken - snapshot.born(process) < min_age:
            return False
        if process.traits.supervises:
            return process.state in "TD" or process.pid not in parents
        return may_be_judged(process) and _is_unaccounted(process, traced[process.pid], supervised_since, rules)

    return list(filter(is_suspect, snapshot.processes))


def _is_unaccounted(
    process: Process, found: ProcessEvidence, supervised_since: Mapping[Run, int], rules: Rules
) -> bool:
    if found.protected_because is Protection.HOOK:  # an epilog that hangs keeps its job from ending
        return True
    if found.protected_because in _PERSONS:
        return False
    if found.runs:
        # What is older than its job's supervisor may be left from an earlier run of that job.
        return all(process.start < supervised_since.get(run, math.inf) for run in found.runs)
    return rules.is_ordinary(process.uid) and not (found.terminal or process.traits.service)
