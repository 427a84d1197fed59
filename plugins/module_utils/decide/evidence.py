# SPDX-License-Identifier: GPL-3.0-or-later
"""The records of evidence: what ties a process to a subject, what protects it, and what an earlier survey found."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable
from typing import NamedTuple

from .codec import crosses_the_wire
from .runs import Run
from .subjects import Subject

# A chain of ssh hops can be as long as a user likes.
_LONGEST_CHAIN = 16


@crosses_the_wire
class Kind(str, enum.Enum):
    """The ways in which a process can be tied to a subject."""

    CGROUP = "cgroup"
    SUPERVISOR = "supervisor"
    GROUP = "group"
    VARIABLES = "variables"
    DESCENT = "descent"
    CONNECTION = "connection"
    LAUNCH = "launch"
    SCHEDULER_ORIGIN = "scheduler_origin"
    SSH_ORIGIN = "ssh_origin"
    LAUNCHER_GONE = "launcher_gone"
    UNACCOUNTED = "unaccounted"
    STORED = "stored"


# As reports and stored surveys word them.
SENTENCES = {
    Kind.CGROUP: "in the job's cgroup",
    Kind.SUPERVISOR: "under the job's shepherd or step daemon",
    Kind.GROUP: "has the job's extra group",
    Kind.VARIABLES: "has the job's variables",
    Kind.DESCENT: "descends from a process of the job",
    Kind.CONNECTION: "started by the job's ssh",
    Kind.LAUNCH: "part of the job's MPI launch",
    Kind.SCHEDULER_ORIGIN: "started by the scheduler during the job",
    Kind.SSH_ORIGIN: "started by ssh from the job's host during the job",
    Kind.LAUNCHER_GONE: "its launcher is gone",
    Kind.UNACCOUNTED: "nothing ties it to a job or a login",
    Kind.STORED: "found by an earlier survey",
}


@crosses_the_wire
class Protection(str, enum.Enum):
    """A reason to spare a process that also covers all that the process starts, on any host."""

    LOGIN = "in a login session"
    MULTIPLEXER = "in a terminal multiplexer"
    SHARED_SSH = "a shared ssh connection"  # only in surveys that 0.1.0 stored
    HOOK = "the scheduler's prolog or epilog"
    TOO_OLD = "started before the job"
    TERMINAL_OR_SERVICE = "started from a terminal or by a service"
    LAUNCHER_UNKNOWN = "its launcher's host could not be asked"
    TERMINAL_SESSION = "its ssh session had a terminal"
    LIVE_LOGIN = "a live login of its owner's could have made its ssh connection"
    ANOTHERS_SSH = "its ssh is still open, and the job does not hold it"
    PERSONS_SSH = "only variables tie it to the job, and its ssh is not known to be from one of the job's hosts"
    AFTER_THE_JOB = "only variables tie it to the job, and it started after the job had ended"
    LIVE_JOB = "only variables tie it to the job, and a live job of its owner's could have started it"


@crosses_the_wire
class Step(NamedTuple):
    """One step of a chain of evidence."""

    kind: Kind
    host: str = ""
    pid: int | None = None


@crosses_the_wire
class Evidence(NamedTuple):
    """One tie between a process and a subject."""

    subject: Subject
    kind: Kind
    firm: bool  # it rests on more than variables, which anything may inherit
    host: str = ""  # with `pid`, the process that it came from, unless the process shows it by itself
    pid: int | None = None
    earlier: tuple[Step, ...] = ()  # how that process is tied to the subject in its turn

    @property
    def chain(self) -> tuple[Step, ...]:
        """Every step, from the process back to the subject."""
        return (Step(self.kind, self.host, self.pid), *self.earlier)

    def passed_on(self, kind: Kind, host: str, pid: int) -> Evidence:
        """The evidence that a process gives to what it starts."""
        if kind is Kind.DESCENT and self.kind is Kind.DESCENT:
            return self  # the first ancestor with evidence of its own is the one worth naming
        return Evidence(self.subject, kind, self.firm, host, pid, self.chain[-_LONGEST_CHAIN:])


class ProcessEvidence(NamedTuple):
    """All that tracing found out about one process."""

    evidence: tuple[Evidence, ...] = ()  # the strongest for each subject that has any
    tracked_by: Kind | None = None  # CGROUP or SUPERVISOR: the scheduler itself tracks it, which outranks the rest
    protected_because: Protection | None = None
    terminal: bool = False  # it or an ancestor has one
    has_live_starter: bool = False  # an sshd, cron or the like that is still there started it
    in_launch: bool = False  # it or an ancestor is part of an MPI launch that has a launcher
    has_only_variables: bool = False  # its own or its ancestors'; no link and no earlier look bears them out

    @property
    def runs(self) -> list[Run]:
        """The jobs that it is tied to."""
        return [each.subject for each in self.evidence if isinstance(each.subject, Run)]

    @property
    def is_firm(self) -> bool:
        """Whether more than variables tie it to anything."""
        return any(each.firm for each in self.evidence)


@crosses_the_wire
class RememberedProcess(NamedTuple):
    """A process that an earlier look tied to a subject. The evidence may have died with the job since."""

    pid: int
    start: int
    uid: int
    evidence: Evidence
    boot_id: str
    # If it led a session, that session's orphans are its descendants. A session's id is a pid, which is used again, so
    # this holds only for those born up to this time.
    until: float = math.inf


@crosses_the_wire
class Attribution(NamedTuple):
    """What the place and time of a process's birth say about it."""

    evidence: tuple[Evidence, ...] = ()
    protection: Protection | None = None


def strongest(evidence: Iterable[Evidence]) -> tuple[Evidence, ...]:
    """For each subject the first firm evidence, or else the first."""
    best: dict[Subject, Evidence] = {}
    for each in evidence:
        if each.subject not in best or (each.firm and not best[each.subject].firm):
            best[each.subject] = each
    return tuple(best.values())
