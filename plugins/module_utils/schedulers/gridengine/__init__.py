# SPDX-License-Identifier: GPL-3.0-or-later
"""Grid Engine and its descendants."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ...errors import SchedulerError, UsageError
from ...hosts.head import Head
from ...hosts.resolver import HostState, Node
from ...node.commands import Command, Output
from ..base import Deletion, Job, Scheduler, Selector, held_hosts_between, parse_tasks, trusted
from . import qstat

if TYPE_CHECKING:
    from ..dialect import Dialect

_ID = re.compile(r"([1-9]\d{0,9})(?:\.([1-9][\d:-]*))?", re.ASCII)
_ALREADY_GONE = re.compile(r"does not exist|do not exist|is already in deletion")
_ACCEPTED = re.compile(r"has deleted|has registered|forced the deletion")
_WAS_RUNNING = re.compile(r"has registered .*?(?:job|tasks?) (\d+)(?:\.\S+)? for deletion|of job (\d+) for deletion")
_IDS_PER_COMMAND = 2000


class GridEngine(Scheduler):
    name = "gridengine"
    proven = True
    shows_deletion = True
    accounts_delay = 17  # the default flush_time is 15 s
    node_commands = (Command(["qconf", "-sel"]), Command(["qselect", "-qs", "u"]))

    def __init__(self, head: Head) -> None:
        super().__init__(head)
        self._owners: dict[tuple[str, ...], str] = {}  # of the jobs that have been asked for together

    @functools.cached_property
    def _site(self) -> tuple[str, bool, dict[str, str]]:
        """The cell's directory, whether it is set up, and the files of default qstat options."""
        variables = dict(self.head.facts.variables)
        if "SGE_ROOT" not in variables:  # Debian's wrappers supply it
            (debian,) = self.head.read("/etc/default/gridengine")
            variables = {**dict(re.findall(r"^(SGE_\w+)=[\"']?([^\"'\s]+)", debian or "", re.MULTILINE)), **variables}
        cell = f"{variables.get('SGE_ROOT', '/var/lib/gridengine').rstrip('/')}/{variables.get('SGE_CELL', 'default')}"
        paths = [f"{cell}/common/sge_qstat", f"{self.head.facts.home}/.sge_qstat"]
        master, *texts = self.head.read(f"{cell}/common/act_qmaster", *paths)
        return cell, master is not None, {path: text for path, text in zip(paths, texts) if text}

    def is_configured(self) -> bool:
        return self._site[1]

    def cluster_names(self) -> list[str]:
        return [self._site[0]]

    def listing(self, *options: str, users: str = "*") -> Command:
        """A listing in XML and UTC that no file of defaults can narrow."""
        return Command(["qstat", "-xml", *qstat.overrides(self._site[2]), "-u", users, *options], {"TZ": "UTC"})

    @classmethod
    def parse_id(cls, text: str) -> Selector:
        match = _ID.fullmatch(text)
        try:
            # qdel would wrap a larger number round, to somebody else's job.
            if match and int(match[1]) < 2**32:
                tasks = parse_tasks(match[2]) if match[2] else ()
                if all(span.stop <= 2**31 for span in tasks):
                    return Selector(text, match[1], tasks)
        except ValueError:
            pass
        raise UsageError(f"{text!r} is not a Grid Engine job id. Write 1234, 1234.5 for a task, or 1234.1-9:2.")

    def jobs(self, selectors: Sequence[Selector] | None = None, owner: str | None = None) -> list[Job]:
        if selectors is None or len(selectors) <= _IDS_PER_COMMAND:
            return self._jobs(selectors, owner)
        # Details take 4 kB a job. To the row of one that has never started and is no array, they add only the uid.
        numbers = {selector.number for selector in selectors}
        rows = [job for job in qstat.parse_table(self.ask(self.listing("-g", "t"))) if job.number in numbers]
        waiting = [job for job in rows if job.native_state in ("qw", "hqw") and not job.tasks]
        uids = self.head.uids(*{job.owner for job in waiting})
        plain = {
            job.number: job._replace(uid=uids[job.owner], array_size=1)
            for job in waiting
            if uids[job.owner] is not None
        }
        details = self._details(sorted(numbers - plain.keys()))
        return [*self._with_details(rows, details), *plain.values()]

    def describe(self, selectors: Sequence[Selector] | None = None, owner: str | None = None) -> list[Job]:
        return self._jobs(selectors, owner, "-r")

    def poll(self, selectors: Sequence[Selector]) -> list[Job]:
        numbers = {selector.number for selector in selectors}
        return [job for job in qstat.parse_table(self.ask(self.listing())) if job.number in numbers]

    def history(self, selectors: Sequence[Selector]) -> list[Job]:
        from . import qacct

        return qacct.history(self.head, selectors)

    def past_runs(self, since: float, until: float, owner: str | None = None, numbers: Sequence[str] = ()) -> list[Job]:
        from . import qacct

        return held_hosts_between(qacct.past_runs(self.head, since, until, owner, numbers), since, until, numbers)

    def dialect(self) -> Dialect:
        from .qsub import Qsub

        return Qsub(self)

    def _jobs(self, selectors: Sequence[Selector] | None, owner: str | None, *options: str) -> list[Job]:
        def table(users: str) -> Command:
            return self.listing("-g", "t", *options, users=users)

        if selectors is None:
            return qstat.parse_table(self.ask(table(owner or "*")))
        numbers = tuple(dict.fromkeys(selector.number for selector in selectors))
        # The table is asked for by owner, which the details give. Once that is known, the two run side by side.
        known = self._owners.get(numbers) if len(numbers) <= _IDS_PER_COMMAND else None
        outputs = self.head.run_all([_question(numbers), table(known)]) if known else []
        details = self._details(numbers, *outputs[:1])
        if not details:
            return []
        owners = self._owners[numbers] = ",".join(sorted({detail.owner for detail in details.values()}))
        xml = trusted(table(owners), outputs[1]) if owners == known else self.ask(table(owners))
        return self._with_details(qstat.parse_table(xml), details)

    def _with_details(self, table: Sequence[Job], details: Mapping[str, qstat.Detail]) -> list[Job]:
        rows = [job for job in table if job.number in details]
        # `qstat -j` cannot be filtered, so it tells a job that has just ended from one that the table hides.
        hidden = self._details(sorted(details.keys() - {job.number for job in rows}))
        if hidden:
            raise SchedulerError(f"qstat knows job {min(hidden)} but leaves it out of its listing, which is partial")
        return [job._replace(**details[job.number]._asdict()) for job in rows]

    def _details(self, numbers: Sequence[str], output: Output | None = None) -> dict[str, qstat.Detail]:
        details: dict[str, qstat.Detail] = {}
        for start in range(0, len(numbers), _IDS_PER_COMMAND):
            question = _question(numbers[start : start + _IDS_PER_COMMAND])
            details.update(qstat.parse_details(qstat.details_reply(question, output or self.head.run(question))))
        # -j also matches job names.
        return {number: details[number] for number in numbers if number in details}

    def delete(self, selectors: Sequence[Selector], force: bool = False) -> Deletion:
        output = self.head.run(Command(["qdel", *(["-f"] if force else []), *(s.id for s in selectors)]))
        lines = [line for line in (output.stdout + output.stderr).splitlines() if line.strip(". ")]
        refusals = [line for line in lines if not _ALREADY_GONE.search(line) and not _ACCEPTED.search(line)]
        if output.status != 0 and (refusals or not lines):
            raise SchedulerError(f"qdel failed: {' '.join(refusals) or f'exit status {output.status}'}")
        return Deletion("; ".join(lines), frozenset(a or b for a, b in _WAS_RUNNING.findall(output.stdout)))

    def hosts(self) -> list[str]:
        return self.ask(Command(["qconf", "-sel"])).split()

    def nodes(self) -> list[Node]:
        # qselect fails when no queue is in that state. If it fails for another reason, every host is simply tried.
        names, unheard = self.head.run_all(self.node_commands)
        down = {instance.partition("@")[2] for instance in unheard.stdout.split()}
        return [
            Node(name, state=HostState.DOWN, reason="its queues are in state u") if name in down else Node(name)
            for name in trusted(self.node_commands[0], names).split()
        ]

    def notice(self, jobs: Sequence[Job]) -> float:
        instances = sorted({f"{job.queue}@{job.hosts[0]}" for job in jobs if job.notified and job.hosts})
        if not instances:
            return 0
        queues = self.ask(Command(["qconf", "-sq", ",".join(instances)]))
        times = re.findall(r"^notify\s+(\S+)", queues, re.MULTILINE)
        if not times:
            raise SchedulerError(f"qconf gave no notify time for {instances[0]}")
        return max(map(seconds, times))

    def holders(self, job: Job) -> Sequence[str]:
        return job.hosts[:1]

    def drain(self, hosts: Sequence[str], reason: str) -> None:
        # Grid Engine has nowhere to keep a reason; the audit log has it.
        self.ask(Command(["qmod", "-d", *(f"*@{host}" for host in hosts)]))

    def resume(self, hosts: Sequence[str]) -> None:
        """Enable every queue instance of the hosts."""
        self.ask(Command(["qmod", "-e", *(f"*@{host}" for host in hosts)]))


def _question(numbers: Sequence[str]) -> Command:
    return Command(["qstat", "-xml", "-j", ",".join(numbers)])


def seconds(text: str) -> float:
    """A Grid Engine time: seconds, or hours:minutes:seconds in which a part may be empty."""
    if text.upper() == "INFINITY":
        return float("inf")
    return sum(float(part or 0) * 60**place for place, part in enumerate(reversed(text.split(":"))))
