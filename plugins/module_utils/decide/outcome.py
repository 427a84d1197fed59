# SPDX-License-Identifier: GPL-3.0-or-later
"""What passes between a Plan and a host that acts on it: the host's part of the Plan, and what came of it."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .codec import crosses_the_wire
from .link_evidence import LinkEvidence
from .observation import Observation
from .rules import Rules, Target
from .runs import Run
from .snapshot import Process
from .subjects import MpiLaunch, Strays, Subject
from .verdicts import Finding

# Seconds that a host goes on sending KILL. A process with hundreds of gigabytes takes many to die.
KILL_TIME = 15
# The results of a Removal whose file is not kept.
REMOVED = "removed"
WOULD_REMOVE = "would remove"


@crosses_the_wire
class HostPlan(NamedTuple):
    """One host's part of a Plan."""

    host: str
    earlier: Observation  # the links, members and files that concern it. The host takes the snapshot itself.
    rules: Rules
    clusters: Mapping[str, Sequence[str]]
    boot_id: str
    booted: float  # by the head's clock
    expires: float  # an uptime of the host, after which it must not act
    grace: float
    log_fields: Mapping[str, object]


@crosses_the_wire
class Fate(str, enum.Enum):
    ENDED = "ended"
    SURVIVED = "survived"
    LEFT = "left"


@crosses_the_wire
class Outcome(NamedTuple):
    """A finding, and what came of it."""

    finding: Finding
    fate: Fate = Fate.LEFT
    signals: Sequence[tuple[str, float]] = ()  # each name, with the host's uptime when it was first sent


@crosses_the_wire
class Removal(NamedTuple):
    """What became of a file."""

    uid: int
    path: str
    result: str  # "removed", "would remove", or why it was kept
    size: int | None = None  # bytes


@crosses_the_wire
class HostResult(NamedTuple):
    outcomes: Sequence[Outcome]
    removals: Sequence[Removal] = ()
    links: Mapping[str, tuple[LinkEvidence, ...]] = {}  # what the host learned about links
    supervisors: Sequence[Process] = ()  # those that were still there at the end
    notes: Sequence[str] = ()
    look_again: bool = False  # it saw something that the Plan did not allow for
    has_newcomers: bool = False  # it saw processes of the owner's that are new, and that only history can explain


def signal_entry(finding: Finding, signal: str, targets: Mapping[Subject, Target]) -> dict[str, object]:
    """The log's entry for one signal."""
    process, subject = finding.process, finding.subject
    if isinstance(subject, Run):
        scheduler = subject.scheduler
    else:
        scheduler = {MpiLaunch: "launch", Strays: "stray"}.get(type(subject), "")
    return {
        "event": "signal",
        "scheduler": scheduler,
        "job": targets[subject].label if subject else "",
        "signal": signal,
        "pid": process.pid,
        "start": process.start,
        "uid": process.uid,
        "command": process.command,
        "why": finding.why,
    }
