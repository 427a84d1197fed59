# SPDX-License-Identifier: GPL-3.0-or-later
"""Torque, under pbs_sched or Maui."""

from __future__ import annotations

import collections
import functools
import html
import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from ..errors import SchedulerError
from ..hosts.head import Head
from ..hosts.resolver import HostState, Node
from ..node.commands import Command
from . import pbs_family, pbs_qsub
from .base import Job, Outcome
from .description import Array, Description
from .dialect import Dialect, Files, Option, given
from .xml_reply import elements

_OUT_OF_TIME = -11
_ATTRIBUTES = "Job_Id|" + pbs_family.ATTRIBUTES + "|start_time|comp_time|start_count|exit_status"
# With these variables, qstat leaves out the jobs of routing queues, or those that are over.
LISTING = Command(["qstat", "-x", "-t"], unset=("PBS_QSTAT_",))
NODES = Command(["pbsnodes", "-x"])
MAUI_HOMES = ("/usr/local/maui", "/var/spool/maui", "/opt/maui")
_OPENING = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<Data>\s*")
_VALUE = re.compile(r"<(\w+)>([^<]+)")


class Torque(pbs_family.PbsServer):
    name = "torque"
    default_kill_delay = 2
    node_commands = (NODES,)

    def __init__(self, head: Head) -> None:
        super().__init__(head)
        self._own_delays: dict[str, int] = {}  # by id, of the jobs that were submitted with qsub -K

    def everything(self) -> list[Job]:
        """Every job, and those that ended within keep_completed."""
        xml = self.ask(LISTING)
        if "<user_kill_delay>" in xml:
            delays = records(xml, "Job_Id|user_kill_delay")
            self._own_delays = {fields["Job_Id"]: int(fields.get("user_kill_delay", 0)) for fields in delays}
        return parse_listing(xml)

    def notice(self, jobs: Sequence[Job]) -> float:
        """A job's own delay outranks its queue's."""
        own = [self._own_delays.get(job.id, 0) for job in jobs]
        return max([super().notice([job for job, delay in zip(jobs, own) if not delay]), *own])

    def deletions(self, ids: Sequence[str], force: bool) -> list[Command]:
        """One qdel for all."""
        return [Command(["qdel", *(["-p"] if force else []), *ids])]

    def hosts(self) -> list[str]:
        """The nodes, as jobs name them."""
        return [node.name for node in self.nodes()]

    def nodes(self) -> list[Node]:
        """Each node, with the machine that it is part of."""
        return [_node(element) for element in node_elements(self.ask(NODES))]

    def drain(self, hosts: Sequence[str], reason: str) -> None:
        """Mark the hosts offline, with all their NUMA boards."""
        self.ask(Command(["pbsnodes", "-o", "-N", reason, *self._with_boards(hosts)]))

    def resume(self, hosts: Sequence[str]) -> None:
        """Undo `drain`."""
        self.ask(Command(["pbsnodes", "-c", "-N", "", *self._with_boards(hosts)]))

    def _with_boards(self, hosts: Sequence[str]) -> list[str]:
        nodes = self.nodes()
        machines = {node.hostname for node in nodes if node.hostname and node.name in hosts}
        return list(dict.fromkeys([*hosts, *(node.name for node in nodes if node.hostname in machines)]))

    def dialect(self) -> Dialect:
        """How to submit."""
        return Qsub(self)


def node_elements(xml: str) -> Iterator[Element]:
    """The nodes in `pbsnodes -x`."""
    return elements(xml, "Node", ("Data",), "pbsnodes")


def _node(element: Element) -> Node:
    name, state = element.findtext("name", ""), element.findtext("state", "")
    # A NUMA board is a node of its own, named as its machine and a number. So are many machines, so ask its MOM.
    machine, _, board = name.rpartition("-")
    uname = re.search(r"\buname=\S+ ([^\s,]+)", element.findtext("status", ""))
    is_board = uname and board.isdecimal() and machine.partition(".")[0] == uname[1].partition(".")[0]
    is_off = element.findtext("power_state", "Running") != "Running"
    return Node(
        name,
        hostname=machine if is_board else "",
        state=HostState.OFF if is_off else pbs_family.host_state(state),
        reason=element.findtext("note", state),
    )


def parse_listing(xml: str) -> list[Job]:
    """`qstat -x`."""
    return pbs_family.read_jobs("torque", records(xml, _ATTRIBUTES), float, _OUT_OF_TIME)


def records(xml: str, names: str = r"\w+") -> Iterator[dict[str, str]]:
    """For each job, its resources and those of its attributes whose names match a pattern.

    Torque escapes < in every value, so each one begins a tag. An XML parser takes three times as long, and stops at the
    first character in any user's job that XML forbids.
    """
    if not xml.strip():  # older releases print nothing for an empty queue
        return
    opening = _OPENING.match(xml)
    if not opening:
        raise SchedulerError("qstat's reply is not a listing in XML")
    attribute = re.compile(rf"<({names})>([^<]*)")
    start = opening.end()
    while (end := xml.find("</Job>", start)) >= 0:
        record = xml[start:end]
        before, _, rest = record.partition("<Resource_List>")
        resources, _, after = rest.partition("</Resource_List>")
        pairs = attribute.findall(before + after)
        if "&" in record:
            pairs = [(name, html.unescape(value)) for name, value in pairs]
        yield dict(pairs, **_resources(resources))
        start = end + len("</Job>")
    if xml[start:].strip() != "</Data>":
        raise SchedulerError("qstat's listing is cut short")


@functools.lru_cache(1024)
def _resources(xml: str) -> dict[str, str]:
    return {f"Resource_List.{name}": html.unescape(value) for name, value in _VALUE.findall(xml)}


class Qsub(pbs_qsub.Qsub):
    task_variable = "PBS_ARRAYID"
    array_option = r"-t"

    def options(self, job: Description, files: Files) -> list[Option]:
        """The job's requests, in qsub's words."""
        conditions = self._conditions(job)
        if job.per_node == 1 and job.nodes > 1 and self._maui_packs():
            advice = "Maui would pack them: give per_node 2 or more, or have JOBNODEMATCHPOLICY set to EXACTNODE."
            raise self.cannot("keep one process on each node", advice)
        return [
            *pbs_qsub.common_options(job, files),
            *pbs_qsub.node_options(self, job if job.nodes else job._replace(per_node=self._per_node(job))),
            *given(
                (job.exclusive, "-n"),
                (job.array, "-t", job.array and _tasks(job.array)),
                (conditions, "-W", f"depend={','.join(conditions)}"),
            ),
        ]

    def _maui_packs(self) -> bool:
        """By default Maui reads nodes=4:ppn=1 as any four slots, and no option of a job's overrules that."""
        head = self.scheduler.head
        if not head.installed("diagnose"):
            return False
        settings = next(filter(None, head.read(*(f"{home}/maui.cfg" for home in MAUI_HOMES))), None)
        return settings is not None and not re.search(r"^JOBNODEMATCHPOLICY\b[^#\n]*EXACTNODE", settings, re.MULTILINE)

    def preamble(self, job: Description) -> list[str]:
        """Stop a job that was packed all the same, where we could not read the scheduler's settings."""
        if not job.per_node or job.nodes == 1:
            return []
        complaint = f"jobwarden: the job asked for {job.nodes} nodes and got fewer. See JOBNODEMATCHPOLICY."
        return [f'[ "$(sort -u "$PBS_NODEFILE" | wc -l)" -ge {job.nodes} ] || {{ echo "{complaint}" >&2; exit 1; }}']

    def _per_node(self, job: Description) -> int:
        """Spread the processes evenly over as few nodes of the usual size as will hold them.

        Only Moab understands procs=N. pbs_sched never starts such a job, and Maui gives it one slot.
        """
        if job.memory or job.gpus:
            self.density(job, "memory" if job.memory else "GPUs")
        features = set(filter(None, job.constraint.split(":")))
        sizes = [
            int(node.findtext("np", "1")) * (job.per_core or 1)
            for node in node_elements(self.scheduler.ask(NODES))
            if features <= set(node.findtext("properties", "").split(","))
        ]
        for size, _ in collections.Counter(filter(None, sizes)).most_common():
            nodes = -(-job.processes // size)
            per_node = -(-job.processes // nodes)
            if sum(each >= per_node for each in sizes) >= nodes:
                return per_node
        which = f"nodes with {job.constraint}" if features else "nodes"
        raise self.cannot(f"spread {job.processes} processes evenly over its {len(sizes)} {which}")

    def _conditions(self, job: Description) -> list[str]:
        """Torque refuses a dependency on a job that has ended, or holds the new job for ever."""
        asked = [(kind, self.scheduler.parse_id(text)) for kind, text in pbs_qsub.conditions(self, job)]
        listed = self.scheduler.jobs([selector for _, selector in asked]) if asked else []
        conditions = []
        for kind, selector in asked:
            rows = [row for row in listed if selector.covers(row)]
            if kind == "afterok" and any(row.ending and row.ending.outcome is not Outcome.COMPLETED for row in rows):
                raise self.cannot(f"start a job after job {selector.id} succeeds: that job has ended without success")
            if not rows or any(row.alive for row in rows):
                conditions.append(f"{kind}{'array' if '[]' in selector.id else ''}:{selector.id}")
        return conditions

    def command(self, job: Description, files: Files, script: str) -> Command:
        """What submits the script, or runs it interactively."""
        if job.interactive:
            return Command(["qsub", "-I", "-x", *self.arguments(job, files), files.path("sh")])
        return Command(["qsub", *job.scheduler_options, files.name("sh")])


def _tasks(array: Array) -> str:
    """Torque knows no steps."""
    spans = [
        f"{span[0]}-{span[-1]}" if span.step == 1 and len(span) > 1 else ",".join(map(str, span))
        for span in array.tasks
    ]
    return ",".join(spans) + array.throttle
