# SPDX-License-Identifier: GPL-3.0-or-later
"""Ask Grid Engine why jobs wait."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from ... import hostlist
from ...errors import SchedulerError
from ...node.commands import Command, Output
from ...text import shorten
from ..base import Job, State, trusted
from ..reader import Diagnosis, Lack
from . import GridEngine, qstat

DETAIL_ROOTS = ("detailed_job_info", "unknown_jobs")

# Each is a trial scheduling run for the master.
_TRIALS = 16
_MESSAGES_SHOWN = 3
_HOLDS = {"hu": "a user", "ho": "an operator", "hs": "the system"}
_PLACE = re.compile(r'(?:(?<=queue )|(?<=queue instance )|(?<=host ))"([^"]+)"')
_PREFIX = re.compile(r"^(?:Job \d+ )?(?:\(-l .*?\) )?")
_NO_QUEUE = "verification: no suitable queues"
_OWNERS_LIMIT = re.compile(r"user limitations|user limit|exceeds limit")
_NOT_ASKED_FOR = "hard queue list"  # said of each queue that a job did not ask for
# The other sentences say these better.
_SAID_ALREADY = re.compile(f"hold state|error state|job dependencies|execution time not reached|{_NOT_ASKED_FOR}")


class _Details(NamedTuple):
    errors: list[str]
    predecessors: list[str]
    not_before: float
    queues: list[str]
    messages: list[str]


def reasons(engine: GridEngine, groups: Sequence[Sequence[str]]) -> dict[str, str]:
    """The last run's reason for each job. Where the site keeps none, one trial speaks for each of the first groups."""
    xml = engine.ask(Command(["qstat", "-xml", "-j"]))
    said: dict[str, str] = {}
    if "<SME_message_list>" in xml:
        for messages in qstat.elements(xml, "SME_message_list", ("message",)):
            for message in messages:
                text = message.findtext("MES_message", "")
                text = re.sub(r"^Jobs? (?:can ?not run|dropped) because (?:of )?", "", text)
                if _NOT_ASKED_FOR not in text:
                    said.update((job.text or "", text) for job in message.iter("ULNG_value"))
    unexplained = [rest for group in groups if (rest := [number for number in group if number not in said])][:_TRIALS]
    for group, output in zip(unexplained, engine.head.run_all([_trial("p", group[0]) for group in unexplained])):
        if _NO_QUEUE in output.stdout:
            said.update(dict.fromkeys(group, next(iter(condense(_objections(output))), "no suitable queues")))
    return said


def diagnose(engine: GridEngine, job: Job) -> Diagnosis:
    command = Command(["qstat", "-xml", "-j", job.number])
    details = _parse_details(qstat.details_reply(command, engine.head.run(command)))
    sentences = [f"It failed to start: {error.rstrip('.')}." for error in details.errors[:_MESSAGES_SHOWN]]
    if job.state is State.ERROR:
        sentences.append(f"Once the cause is mended, `qmod -cj {job.number}` lets it try again.")
    if "h" in job.native_state:
        sentences += _holds(engine, job)
    if details.predecessors:
        jobs = "jobs" if len(details.predecessors) > 1 else "job"
        sentences.append(f"It depends on {jobs} {shorten(', '.join(details.predecessors), 80)}, which must end first.")
    if details.not_before > engine.head.now():
        sentences.append(f"It may not start before {time.strftime('%F %T %Z', time.localtime(details.not_before))}.")

    on_empty, as_it_is = engine.head.run_all([_trial("v", job.number), _trial("p", job.number)])
    never, verdict = _verdict(engine, on_empty)
    if not never and job.state is State.PENDING:
        said = condense(details.messages) or condense(_objections(as_it_is))
        sentences += [f"The scheduler says: {message}." for message in said[:_MESSAGES_SHOWN]]
    # A host group in a request is not resolved, so all of that queue counts.
    found = Diagnosis([*sentences, *verdict], never, [name.partition("@@")[0] for name in details.queues])
    if never or job.state is not State.PENDING or details.not_before > engine.head.now():
        return found
    return found._replace(lack=_lack(details.messages, as_it_is), start=_reserved_start(engine, job))


def _lack(messages: Sequence[str], trial: Output) -> Lack | None:
    if any(_OWNERS_LIMIT.search(message) for message in [*messages, trial.stdout]):
        return Lack.ALLOWANCE
    return None if "verification: found" in trial.stdout else Lack.ROOM


def _reserved_start(engine: GridEngine, job: Job) -> float | None:
    """Grid Engine plans ahead only for a job with -R y, and tells only under MONITOR=1, in the file `schedule`."""
    log = engine.head.run(Command(["tail", "-c", "4000000", f"{engine.cluster_names()[0]}/common/schedule"])).stdout
    latest_runs = "".join(log.split("::::::::\n")[-2:])  # the very last may be half written
    starts = re.findall(rf"^{job.number}:\d+:RESERVING:(\d+):", latest_runs, re.MULTILINE)
    start = qstat.epoch(starts[-1]) if starts else None
    return start if start and start > engine.head.now() else None


def _trial(level: str, number: str) -> Command:
    """`v` tries the job on an empty cluster and `p` on the cluster as it is. Neither changes the job."""
    return Command(["qalter", "-w", level, number])


def _objections(trial: Output) -> list[str]:
    return [line for line in trial.stdout.splitlines() if line.startswith("Job ")]


def _verdict(engine: GridEngine, trial: Output) -> tuple[bool | None, list[str]]:
    """Whether the request can never be met, and what to say about that."""
    if "verification: found" in trial.stdout:
        return False, []
    if "already running or is held" in trial.stdout:
        return None, []
    if _NO_QUEUE not in trial.stdout:
        return None, [f"Whether its request can ever be met was not checked: {trial.words.rstrip('.')}."]
    # An empty cluster has no load values either, so a request for one, such as mem_free, always fails the trial.
    unknown = sorted(set(re.findall(r"requests unknown resource \((\S+)\)", trial.stdout)))
    offered = engine.ask(Command(["qhost", "-F", ",".join(unknown)])) if unknown else ""
    if loads := sorted(set(re.findall(r"\b[hg][lL]:(\S+?)=", offered))):
        return None, [f"Whether its request can ever be met depends on the load value {', '.join(loads)}."]
    if re.search(r"^(?!global\s)\S+\s+-\s", offered, re.MULTILINE):
        return None, [f"No host offers {', '.join(unknown)}, unless one that is not answering does."]
    causes = "; ".join(condense(_objections(trial))[:_MESSAGES_SHOWN]) or "no queue suits it"
    return True, [f"Its request can never be met, even on an empty cluster: {causes}. Change it with qalter."]


def _holds(engine: GridEngine, job: Job) -> list[str]:
    commands = [engine.listing("-s", kind, users=job.owner) for kind in _HOLDS]
    sentences = []
    for (kind, who), command, output in zip(_HOLDS.items(), commands, engine.head.run_all(commands)):
        if any(row.id == job.id for row in qstat.parse_table(trusted(command, output))):
            sentences.append(f"It has a hold from {who}; `qrls -h {kind[1]} {job.number}` releases it.")
    return sentences


def _parse_details(xml: str) -> _Details:
    for root in qstat.elements(xml, DETAIL_ROOTS[0], DETAIL_ROOTS):

        def texts(path: str, root: Element = root) -> list[str]:
            return list(dict.fromkeys(" ".join((found.text or "").split()) for found in root.iterfind(path)))

        lists = ("JB_jid_predecessor_list", "JB_ja_ad_predecessor_list")
        return _Details(
            errors=[re.sub(r"^[\d/]+ [\d:]+ \[[\d:]+\]: (?:error: )?", "", text) for text in texts(".//QIM_message")],
            predecessors=[number for name in lists for number in texts(f".//{name}//JRE_job_number")],
            not_before=qstat.epoch(root.findtext(".//JB_execution_time")) or 0,
            queues=texts(".//JB_hard_queue_list//QR_name"),
            messages=texts(".//SME_message_list//MES_message"),
        )
    raise SchedulerError("the job left the queue while it was being asked about")


def condense(messages: Iterable[str]) -> list[str]:
    """Messages that differ only in their queue or host, and what it offers, become one. The commonest is first."""
    alike: dict[str, tuple[str, list[str]]] = {}
    for message in messages:
        if not _SAID_ALREADY.search(message):
            message = _PREFIX.sub("", message)
            shape = re.sub(r"(offers only \S+?=).*", r"\1", _PLACE.sub("", message, 1))
            alike.setdefault(shape, (message, []))[1].extend(_PLACE.findall(message)[:1])
    # What a parallel environment offers is the sum of all the other messages, so it leads.
    ordered = sorted(alike.values(), key=lambda group: (" PE " not in group[0], -len(set(group[1]))))
    return [_for_all(message, set(places)) for message, places in ordered]


def _for_all(message: str, places: set[str]) -> str:
    others = places - set(_PLACE.findall(message)[:1])
    return f"{message} (likewise {shorten(hostlist.fold(others), 60)})" if others else message


def monitor(engine: GridEngine, job: Job) -> list[str]:
    """The scheduler appends to a log in the cell's directory, so only what comes after the request is read."""
    head, path = engine.head, f"{engine.cluster_names()[0]}/common/schedd_runlog"
    size = head.run(Command(["stat", "-c", "%s", path])).stdout.strip() or "0"
    output = head.run(Command(["qconf", "-tsm"]))
    if "triggers" not in output.stdout + output.stderr:  # it exits with 0 when it refuses
        raise SchedulerError(f"qconf -tsm failed: {output.words}")
    deadline = time.monotonic() + head.timeout
    while "STOP-SCHEDULER-RUN" not in (log := head.run(Command(["tail", "-c", f"+{int(size) + 1}", path])).stdout):
        if time.monotonic() > deadline:
            raise SchedulerError(
                f"no scheduling run was logged within {head.timeout:g} s. The next will be, in {path} on the master."
            )
        time.sleep(0.2)
    entries = (line.partition("|")[2] for line in log.splitlines())
    return [entry for entry in entries if re.match(rf"(?i:job) {job.number}\b|queues? |All queues", entry)]
