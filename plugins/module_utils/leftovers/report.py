# SPDX-License-Identifier: GPL-3.0-or-later
"""What the results of cleanups, sweeps and epilogs share. Reporting asks no host, so nothing can stop it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..decide.evidence import Evidence, Kind, Step
from ..decide.outcome import REMOVED, WOULD_REMOVE, Fate, Outcome
from ..decide.plan import Plan
from ..decide.runs import Run
from ..decide.subjects import MpiLaunch, Subject
from ..decide.verdicts import Verdict
from ..errors import HostError, UnreachableError
from ..hostlist import fold, natural
from ..hosts.head import Head
from ..text import count, printable, shorten_command, size, table
from .end import Problem, Results
from .stuck import describe

WOULD_END = "would end"
# Past this many rows, equal ones on different hosts are folded together. The JSON always has them all.
MOST_ROWS = 40
COMMAND_WIDTH = 48

_SUPERVISORS = {"slurm": "step daemon", "gridengine": "shepherd"}
_STEPS = {
    Kind.CGROUP: "cgroup of {subject}",
    Kind.SUPERVISOR: "{supervisor} of {subject}",
    Kind.GROUP: "extra group of {subject}",
    Kind.VARIABLES: "variables of {subject}",
    Kind.DESCENT: "descends from {source}",
    Kind.CONNECTION: "ssh from {source}",
    Kind.LAUNCH: "MPI launch from {source}",
    Kind.SCHEDULER_ORIGIN: "started by the scheduler while {subject} held {host}",
    Kind.SSH_ORIGIN: "ssh from {host} while {subject} held it",
    Kind.LAUNCHER_GONE: "{subject}, whose launcher is gone",
    Kind.UNACCOUNTED: "no job and no login",
    Kind.STORED: "stored survey of {subject}",
}


def user_names(plan: Plan, head: Head) -> dict[int, str]:
    """The name of everyone whom a report may speak of. It is asked for before anything is ended."""
    uids = {finding.process.uid for findings in plan.findings.values() for finding in findings}
    return head.users(*uids.union(target.uid for target in plan.rules.targets.values() if target.uid is not None))


def outcomes(plan: Plan, results: Results) -> Iterator[tuple[str, Outcome]]:
    """What came of each finding, in order. On a host that did not act, the plan's own findings stand."""
    for host in sorted(plan.findings, key=natural):
        its = results.hosts[host].outcomes if host in results.hosts else map(Outcome, plan.findings[host])
        for outcome in sorted(its, key=lambda outcome: outcome.finding.process.pid):
            yield host, outcome


class Rows:
    """Makes the rows of a result's `processes`."""

    def __init__(self, plan: Plan, users: Mapping[int, str]) -> None:
        self.plan, self.users = plan, users
        self._chains: dict[Evidence | None, tuple[str, list[dict[str, Any]]]] = {None: ("", [])}

    def all(self, results: Results, dry_run: bool) -> list[dict[str, Any]]:
        """A row for each finding."""
        return [self.of(host, outcome, dry_run) for host, outcome in outcomes(self.plan, results)]

    def of(self, host: str, outcome: Outcome, dry_run: bool = False) -> dict[str, Any]:
        """One row."""
        finding, snapshot = outcome.finding, self.plan.observation.snapshots[host]
        process = finding.process
        chain, steps = self._chain(finding.evidence)
        return {
            "host": host,
            "pid": process.pid,
            "start": process.start,
            **self._whose(finding.subject),
            "user": self.users.get(process.uid, str(process.uid)),
            "uid": process.uid,
            "command": process.command,
            "state": process.state,
            "wait_channel": process.wait_channel or None,
            "age_seconds": round(max(0, snapshot.taken - snapshot.born(process)), 2),
            "cpu_seconds": round(process.cpu, 2),
            "memory_bytes": process.memory,
            "gpus": list(process.gpus),
            "verdict": finding.verdict.value,
            "why": finding.why,
            "chain": f"pid {process.pid} on {host}{chain}",
            "evidence": steps,
            "result": WOULD_END if dry_run and finding.to_end else outcome.fate.value,
            "signals": [name for name, _ in outcome.signals],
        }

    def _whose(self, subject: Subject | None) -> dict[str, str | None]:
        target = self.plan.rules.targets.get(subject) if subject else None
        if isinstance(subject, Run):
            return {"kind": "job", "job": target.label if target else str(subject), "launch": None}
        if isinstance(subject, MpiLaunch):
            return {"kind": "launch", "job": None, "launch": target.label if target else None}
        return {"kind": "stray", "job": None, "launch": None}

    def _chain(self, evidence: Evidence | None) -> tuple[str, list[dict[str, Any]]]:
        """Every step from a process back to its subject, as text and as data."""
        if evidence and evidence not in self._chains:
            text = "".join(f" <- {self._step(step, evidence)}" for step in evidence.chain)
            steps = [{"kind": step.kind.value, "host": step.host or None, "pid": step.pid} for step in evidence.chain]
            self._chains[evidence] = text, steps
        return self._chains[evidence]

    def _step(self, step: Step, evidence: Evidence) -> str:
        subject, supervisor = evidence.subject, ""
        label = self.plan.rules.targets[subject].label
        if isinstance(subject, Run):
            label, supervisor = f"job {label}", _SUPERVISORS.get(subject.scheduler, "supervisor")
        source = f"pid {step.pid} on {step.host}" if step.host else f"a process of {label}"
        return _STEPS[step.kind].format(subject=label, supervisor=supervisor, source=source, host=step.host)


def files(results: Results) -> list[dict[str, Any]]:
    """The rows of a result's `files`. A host's last word on a file counts."""
    by_host = {**results.previews, **{host: reply.removals for host, reply in results.hosts.items()}}
    return [
        {"host": host, "path": path, "result": removal.result, "size_bytes": removal.size}
        for host in sorted(by_host, key=natural)
        for path, removal in sorted({each.path: each for each in by_host[host]}.items())
    ]


def host_problems(plan: Plan, failures: Mapping[str, HostError]) -> list[Problem]:
    """One for each host that failed."""
    found = []
    for host in sorted(failures, key=natural):
        advice = " Run again when it is back." if isinstance(failures[host], UnreachableError) else ""
        checked = "not verified gone" if host in plan.observation.snapshots else "not checked"
        found.append(Problem(f"{failures[host].cause.rstrip('.')}; its processes were {checked}.{advice}", host))
    return found


def process_problems(plan: Plan, results: Results) -> list[Problem]:
    """One for each process that would not die or could not be judged."""
    found = []
    for host, (finding, fate, signals) in outcomes(plan, results):
        if fate is Fate.SURVIVED:
            target = plan.rules.targets.get(finding.subject) if finding.subject else None
            job = f" of job {target.label}" if target and isinstance(target.subject, Run) else ""
            cause = "would not die" if signals else "could not be signalled"
            found.append(Problem(f"{describe(finding.process)}{job} {cause}.", host))
        elif finding.verdict is Verdict.UNREAD:
            job = f" of job {finding.run}" if finding.run else ""
            found.append(Problem(f"{describe(finding.process)}{job} could not be judged: {finding.why}.", host))
    return found


def host_notes(plan: Plan, results: Results) -> list[str]:
    """What hosts had to say, and where members were left because the host is set to only report."""
    notes = [f"{host}: {note}" for host, reply in results.hosts.items() for note in reply.notes]
    held_back = [
        host
        for host, findings in plan.findings.items()
        if plan.rules.on(host).unattended and not plan.rules.on(host).enforce
        if any(finding.verdict is Verdict.MEMBER for finding in findings)
    ]
    if held_back:
        notes.append(f"{fold(held_back)}: set to only report, so nothing was ended there.")
    return notes


def has_changed(result: Mapping[str, Any]) -> bool:
    """Whether a process was signalled or a file removed, or would be."""
    signalled = any(row["signals"] or row["result"] == WOULD_END for row in result["processes"])
    return signalled or any(row["result"] in (REMOVED, WOULD_REMOVE) for row in result["files"])


def conclude(result: dict[str, Any], summary: str, problems: Sequence[Problem], notes: Iterable[str]) -> dict[str, Any]:
    """Add the keys that say how the run went."""
    result["problems"] = [{"host": problem.host, "message": printable(problem.message)} for problem in problems]
    result["notes"] = [printable(note) for note in dict.fromkeys(notes)]
    result["failed"] = bool(problems)
    result["summary"] = summary
    told = list(problem_lines(result["problems"]))
    more = f" ({count(len(told) - 3, 'more problem')})" if len(told) > 3 else ""
    result["msg"] = " ".join(told[:3]) + more if told else summary
    return result


def deeds(result: Mapping[str, Any]) -> list[str]:
    """What was done to processes and files, as parts of a sentence."""
    acted = [row for row in result["processes"] if row["result"] in (Fate.ENDED, WOULD_END)]
    removed = sum(row["result"] in (REMOVED, WOULD_REMOVE) for row in result["files"])
    end, remove = ("would end", "would remove") if result["dry_run"] else ("ended", "removed")
    hosts = count(len({row["host"] for row in acted}), "host")
    parts = [f"{end} {count(len(acted), 'process', 'processes')} on {hosts}"] if acted else []
    return parts + ([f"{remove} {count(removed, 'MPI file')}"] if removed else [])


def paragraphs(sections: Iterable[Sequence[str]]) -> list[str]:
    """The sections that have any lines, with a blank line between them."""
    return [line for section in sections if section for line in ("", *section)][1:]


def closing_lines(result: Mapping[str, Any]) -> list[str]:
    """The files that were kept, the notes, the problems, and the summary last."""
    kept = _kept_lines(kept_files(result))
    return [*kept, *result["notes"], *problem_lines(result["problems"]), printable(result["summary"])]


def kept_files(result: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The rows of the files that stay, the largest first."""
    kept = [row for row in result["files"] if row["result"] not in (REMOVED, WOULD_REMOVE)]
    return sorted(kept, key=lambda row: -(row["size_bytes"] or 0))


def _kept_lines(kept: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    for row in kept[:MOST_ROWS]:
        its_size = "" if row["size_bytes"] is None else f" ({size(row['size_bytes'])})"
        yield printable(f"{row['host']}: {row['path']}{its_size} {row['result']}")
    if rest := kept[MOST_ROWS:]:
        yield f"and {count(len(rest), 'more file')} ({size(sum(row['size_bytes'] or 0 for row in rest))}) kept"


def problem_lines(problems: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """Each problem once, with all the hosts that have it."""
    hosts: dict[str, list[str]] = {}
    for problem in problems:
        its_hosts = hosts.setdefault(problem["message"], [])
        if problem["host"]:
            its_hosts.append(problem["host"])
    return (printable(f"{fold(some)}: {message}") if some else message for message, some in hosts.items())


def process_table(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """The processes for a person, with equal ones on one line."""
    if not rows:
        return []
    groups = _group(rows, by_host=True)
    if len(groups) > MOST_ROWS:
        groups = _group(rows, by_host=False)
    cells = [(fold(row["host"] for row in some), _pids(some), *key[1:]) for key, some in groups.items()]
    return table(("HOST", "PID", "JOB", "RESULT", "COMMAND", "WHY"), cells)


def chain_lines(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    """For --verbose: each process with every step of its evidence."""
    return [printable(f"{shown_result(row)}: {row['chain']}") for row in rows if row["evidence"]]


def shown_result(row: Mapping[str, Any]) -> str:
    """What became of a process, in a word."""
    if row["result"] == Fate.LEFT and row["verdict"] in (Verdict.SPARED, Verdict.STRAY):
        return str(row["verdict"])
    return "killed" if row["result"] == Fate.ENDED and "KILL" in row["signals"] else str(row["result"])


def _group(rows: Iterable[Mapping[str, Any]], by_host: bool) -> dict[tuple[str, ...], list[Mapping[str, Any]]]:
    groups: dict[tuple[str, ...], list[Mapping[str, Any]]] = {}
    for row in rows:
        host, command = (row["host"], row["command"]) if by_host else ("", row["command"].partition(" ")[0])
        key = host, row["job"] or "-", shown_result(row), shorten_command(command, COMMAND_WIDTH), row["why"]
        groups.setdefault(key, []).append(row)
    return groups


def _pids(rows: Sequence[Mapping[str, Any]]) -> str:
    shown = ",".join(str(row["pid"]) for row in rows[:3])
    return shown + (f" and {len(rows) - 3} more" if len(rows) > 3 else "")
