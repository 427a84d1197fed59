# SPDX-License-Identifier: GPL-3.0-or-later
"""PBS Pro and OpenPBS, 18 and later."""

from __future__ import annotations

import base64
import calendar
import functools
import gzip
import os
import re
import shlex
import time
from collections.abc import Iterator, Sequence

from ..errors import SchedulerError
from ..hostlist import same_host
from ..hosts.resolver import Node
from ..node.commands import Command
from . import pbs_family, pbs_qsub
from .base import Job, Selector, trusted
from .description import Array, Description
from .dialect import Dialect, Files, Option, given
from .unfiltered import select

_OUT_OF_TIME = -29
_ATTRIBUTES = (
    pbs_family.ATTRIBUTES
    + r"|stime|obittime|run_count|Exit_status|estimated\.start_time|Resource_List\.(?:ncpus|walltime)"
)
# With -w each value is one line, so no user's text can pass for an attribute or a job. Not JSON: qstat writes that
# wrongly for some values of a job's variables.
LISTING = Command(["qstat", "-f", "-w", "-t"], {"TZ": "UTC", "LC_ALL": "C"})
NODES = Command(["pbsnodes", "-av"])
_PACKED = "JOBWARDEN_ENVIRONMENT"
# PBS, the node or bash sets these for the job.
_NOT_PASSED = re.compile(
    r"PBS_(?!CONF_FILE).*|NCPUS|ENVIRONMENT|TMPDIR|.*_VISIBLE_DEVICES|HOSTNAME|HOME|(OLD)?PWD|(SSH|XDG)_.*"
    r"|_|SHLVL|SHELLOPTS|BASH.*|E?UID|PPID|SECONDS|RANDOM|LINENO|GROUPS"
)


class Pbs(pbs_family.PbsServer):
    name = "pbs"
    default_kill_delay = 10
    node_commands = (NODES,)

    def everything(self) -> list[Job]:
        """Every job that is not yet history."""
        return parse_listing(self.ask(LISTING))

    def history(self, selectors: Sequence[Selector]) -> list[Job]:
        """The finished jobs that the server keeps, if job_history_enable is set."""
        command = LISTING._replace(argv=[*LISTING.argv, "-x", *(selector.id for selector in selectors)])
        output = self.head.run(command)
        complaints = output.stderr.splitlines()
        if complaints and all("Unknown Job Id" in line for line in complaints):  # it has still listed the others
            output = output._replace(status=0, stderr="")
        return select(parse_listing(trusted(command, output)), selectors)

    def deletions(self, ids: Sequence[str], force: bool) -> list[Command]:
        """One qdel for all."""
        return [Command(["qdel", *(["-W", "force"] if force else []), *ids])]

    def hosts(self) -> list[str]:
        """The hosts, as jobs name them."""
        return [node.name for node in self.nodes()]

    def nodes(self) -> list[Node]:
        """One node for each host. A host may be several vnodes, and is as alive as the best of them."""
        nodes: dict[str, Node] = {}
        for _, values in vnodes(self.ask(NODES)):
            if host := values.get("resources_available.host"):
                mom, state = values.get("Mom", host).partition(",")[0], values.get("state", "")
                hostname = "" if same_host(mom, host) else mom
                node = Node(host, hostname, state=pbs_family.host_state(state), reason=values.get("comment", state))
                nodes[host] = min(nodes.get(host, node), node, key=lambda each: each.state)
        return list(nodes.values())

    def drain(self, hosts: Sequence[str], reason: str) -> None:
        """Mark the hosts offline, with all their vnodes."""
        self.ask(Command(["pbsnodes", "-o", "-C", reason, *hosts]))

    def resume(self, hosts: Sequence[str]) -> None:
        """Undo `drain`."""
        self.ask(Command(["pbsnodes", "-r", "-C", "", *hosts]))

    def dialect(self) -> Dialect:
        """How to submit."""
        return Qsub(self)


def vnodes(text: str) -> Iterator[tuple[str, dict[str, str]]]:
    """The name and the attributes of each vnode in `pbsnodes -av`."""
    for block in filter(None, re.split(r"\n+(?=\S)", text.strip())):
        yield block.split()[0], dict(re.findall(r"^\s+(\S+) = (.*)$", block, re.MULTILINE))


def parse_listing(text: str) -> list[Job]:
    """`qstat -f`. An array's own row is left out where its tasks have theirs."""
    jobs = pbs_family.read_jobs("pbs", records(text, _ATTRIBUTES), epoch, _OUT_OF_TIME)
    arrays = {job.number for job in jobs if job.tasks}
    return [job for job in jobs if job.tasks or job.number not in arrays]


def records(text: str, names: str = r"[\w.]+") -> Iterator[dict[str, str]]:
    """For each job, those of its attributes whose names match a pattern."""
    text = text.lstrip()
    if text and not text.startswith("Job Id: "):
        raise SchedulerError("qstat's reply is not a full listing")
    attribute = re.compile(rf"\n    ({names}) = (.*)")
    start = 0
    while start < len(text):
        end = text.find("\nJob Id: ", start) + 1 or len(text)
        record = text[start:end].replace("\n\t", "")  # a site's wrapper may drop -w, and long lines are then folded
        fields = dict(reversed(attribute.findall(record)))
        fields["Job_Id"] = record[len("Job Id: ") : record.find("\n")].strip()
        yield fields
        start = end


def epoch(text: str) -> float:
    """Seconds, or a time in UTC such as `Sat Jan  2 18:32:28 2027`."""
    if text.isdigit():
        return float(text)
    hours, minutes, seconds = text[11:19].split(":")
    return _midnight(text[:10], text[20:]) + 3600.0 * int(hours) + 60 * int(minutes) + int(seconds)


@functools.lru_cache(1024)
def _midnight(day: str, year: str) -> int:
    return calendar.timegm(time.strptime(f"{day} {year}", "%a %b %d %Y"))


class Qsub(pbs_qsub.Qsub):
    task_variable = "PBS_ARRAY_INDEX"
    array_option = r"-J"

    def options(self, job: Description, files: Files) -> list[Option]:
        """The job's requests, in qsub's words."""
        conditions = [f"{kind}:{text}" for kind, text in pbs_qsub.conditions(self, job)]
        place = ["scatter"] * (job.nodes > 1) + ["exclhost"] * job.exclusive
        return pbs_qsub.common_options(job, files) + given(
            (True, "-l", f"select={self._chunks(job)}"),
            (place, "-l", f"place={':'.join(place)}"),
            (job.array, "-J", job.array and self._tasks(job.array)),
            (job.array, "-r", "y"),  # an array has to be rerunnable
            (conditions, "-W", f"depend={','.join(conditions)}"),
        )

    def _tasks(self, array: Array) -> str:
        tasks = self.single_range(array)
        if len(tasks) == 1:  # a range must end after it begins, so this one steps over its end
            return f"{tasks[0]}-{tasks[0] + 1}:2"
        return f"{tasks[0]}-{tasks[-1]}:{tasks.step}{array.throttle}"

    def _chunks(self, job: Description) -> str:
        """One chunk for each node, or for each process if the placement is free."""
        if job.memory or job.gpus:
            self.density(job, "memory" if job.memory else "GPUs")
        size = job.density or 1
        memory = job.memory or job.memory_per_process * size
        # A node's features are boolean resources.
        features = [name if "=" in name else f"{name}=True" for name in job.constraint.split(":") if name]
        # Left to itself, PBS tells each process to start a thread for every CPU of its chunk.
        threads = size > 1 and "ompthreads=1"
        parts = (job.nodes or job.processes, *features, f"ncpus={size}", f"mpiprocs={size}", threads)
        more = (memory and f"mem={memory}mb", job.gpus and f"ngpus={job.gpus}")
        return ":".join(str(part) for part in (*parts, *more) if part)

    def command(self, job: Description, files: Files, script: str) -> Command:
        """What submits the script, or starts an interactive shell."""
        if job.interactive:
            return pbs_qsub.shell_only(self, "qsub", job, files)
        argv = ["qsub", *_with_variable(job.scheduler_options, _PACKED), files.name("sh")]
        return Command(argv, {_PACKED: _packed_environment()})

    def preamble(self, job: Description) -> list[str]:
        """Unpack the submitter's variables."""
        return [f'[ -z "${_PACKED}" ] || eval "$(base64 -d <<<"${_PACKED}" | gzip -d)"', f"unset {_PACKED}"]


def _packed_environment() -> str:
    """In OpenPBS 23.06 -V passes nothing on, and -v refuses some values. So all travel as one harmless word."""
    names = [name for name in os.environ if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]
    lines = [f"export {name}={shlex.quote(os.environ[name])}\n" for name in names if not _NOT_PASSED.fullmatch(name)]
    return base64.b64encode(gzip.compress(os.fsencode("".join(lines)))).decode()


def _with_variable(options: Sequence[str], name: str) -> list[str]:
    """qsub takes only its last -v, so the user's are joined to ours."""
    variables, others = [name], []
    words = iter(options)
    for word in words:
        if word.startswith("-v"):
            variables.append(word.removeprefix("-v") or next(words, ""))
        else:
            others.append(word)
    return ["-v", ",".join(variables), *others]
