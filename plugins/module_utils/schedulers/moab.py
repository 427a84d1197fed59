# SPDX-License-Identifier: GPL-3.0-or-later
"""Moab, in front of whichever resource manager it drives."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping, Sequence

from ..errors import SchedulerError, UsageError
from ..node.commands import Command
from ..node.marks.pbs import moab_run
from . import pbs_family, pbs_qsub
from .base import Deletion, Ending, Job, Outcome, Selector, State, trusted
from .description import Description
from .dialect import Dialect, Files, Option, given
from .unfiltered import Unfiltered, select
from .xml_reply import elements

_ID = r"(?P<id>((?:[A-Za-z][\w-]*\.)?\d{1,18})(?:\[(\d{1,10})\])?)"
_STATES = {
    **dict.fromkeys(("Idle", "Staging", "Staged", "Migrated", "NotQueued"), State.PENDING),
    **dict.fromkeys(("Hold", "UserHold", "SystemHold", "BatchHold", "Deferred", "Blocked"), State.HELD),
    **dict.fromkeys(("Starting", "Running"), State.RUNNING),
    **dict.fromkeys(("Completed", "Removed", "Vacated"), State.ENDED),
    **dict.fromkeys(("Canceling", "Ending"), State.ENDING),
    "Suspended": State.SUSPENDED,
}
# With it, the clients leave out the jobs and nodes of every other partition.
_FILTERS = ("MOABPARTITION",)
NODES = Command(["mdiag", "-n", "--xml"], unset=_FILTERS)
# DISPLAYFLAGS HIDEDRAINED leaves drained nodes out unless they are asked for.
_WITH_DRAINED = Command(["mdiag", "-n", "-w", "nodestate=ALL", "--xml"], unset=_FILTERS)


class Moab(Unfiltered):
    name = "moab"

    @classmethod
    def parse_id(cls, text: str) -> Selector:
        match = re.fullmatch(_ID, text, re.ASCII)
        if not match:
            raise UsageError(f"{text!r} is not a Moab job id. Write 1234, Moab.1234 or 1234[5].")
        return Selector(text, match[2], pbs_family.number_and_tasks(match[2], match[3])[1])

    def everything(self) -> list[Job]:
        # Without --blocking, the answer comes from a cache that lacks the newest jobs.
        return parse_listing(self.ask(Command(["showq", "--xml", "--blocking"], unset=_FILTERS)))

    def lists_every_host(self, job: Job) -> bool:
        return not job.hosts or job.slots == 1  # showq names only the first

    def history(self, selectors: Sequence[Selector]) -> list[Job]:
        return select(parse_listing(self.ask(Command(["showq", "-c", "--xml"], unset=_FILTERS))), selectors)

    def deletions(self, ids: Sequence[str], force: bool) -> list[Command]:
        return [Command(["mjobctl", "-F" if force else "-c", _expression(text)]) for text in ids]

    def delete(self, selectors: Sequence[Selector], force: bool = False) -> Deletion:
        refusals = self.refusals(selectors)
        safe = [each for each in selectors if each not in refusals]
        deletion = super().delete(safe, force) if safe else Deletion("")
        if refusals:
            raise SchedulerError(next(iter(refusals.values())))
        return deletion

    def refusals(self, selectors: Sequence[Selector]) -> dict[Selector, str]:
        """If no id matches, because the job has just ended, Moab cancels the jobs whose names do."""
        unselected = [job for job in self.everything() if job.alive and not any(each.covers(job) for each in selectors)]
        namesakes = {name: job.id for job in unselected for name in _ids_that_match(job.name)}
        found = {}
        for selector in selectors:
            if namesake := namesakes.get(selector.id.lower()):
                found[selector] = (
                    f"job {namesake} has the name {selector.id}, and Moab would cancel it if job {selector.id} ended "
                    "first. Rename it, or use mjobctl -c yourself and then clean the leftovers."
                )
        return found

    def hosts(self) -> list[str]:
        usual, with_drained = self.head.run_all([NODES, _WITH_DRAINED])
        names = _node_names(trusted(NODES, usual))
        with contextlib.suppress(SchedulerError):  # a release that cannot hide them may not know the option
            names += _node_names(trusted(_WITH_DRAINED, with_drained))
        return list(dict.fromkeys(names))

    def sees_every_job(self) -> bool:
        # Root is an administrator only until the site names others. Levels 1 to 3 may read every job.
        settings = self.head.run(Command(["showconfig"])).stdout
        lists = re.findall(r"^ADMIN(?:CFG\[[123]\].*\bUSERS=(\S+)|[123][ \t]+(.*))", settings, re.MULTILINE)
        admins = {name for pair in lists for name in re.findall(r"[^\s,]+", " ".join(pair))}
        return self.head.facts.uid in self.head.uids(*admins).values()

    def dialect(self) -> Dialect:
        return Msub(self)


def _expression(job: str) -> str:
    """What matches only the job and its tasks. With USEJOBREGEX on, a bare 12 matches 123, and 7[3] matches 73."""
    literal = re.sub(r"[.[]", r"[\g<0>]", job)
    return f"x:^{literal}$" if "[" in job else f"x:^{literal}([[][0-9]+])?$"


def _ids_that_match(name: str) -> set[str]:
    """The ids whose `_expression` matches a job's name. Moab ignores case."""
    return {name.lower(), re.sub(r"\[\d+\]$", "", name.lower())}


def _node_names(xml: str) -> list[str]:
    names = [node.attrib["NODEID"] for node in elements(xml, "node", ("Data",), "mdiag")]
    return [name for name in names if name != "GLOBAL"]


def parse_listing(xml: str) -> list[Job]:
    """`showq --xml`."""
    return [_job(row.attrib) for row in elements(xml, "job", ("Data",), "showq")]


def _job(fields: Mapping[str, str]) -> Job:
    try:
        shown = fields["JobID"].partition("(")[0]  # an array may be summed up as 7(20)
        selector = Moab.parse_id(shown)
        state = _state(fields)
        return Job(
            id=shown,
            number=selector.number,
            run=moab_run(shown, fields.get("DRMJID", shown)),
            name=fields.get("JobName", ""),
            owner=fields["User"],
            state=state,
            native_state=fields["State"],
            tasks=selector.tasks,
            queue=fields.get("Class", ""),
            hosts=(fields["MasterHost"],) if "MasterHost" in fields else (),
            submitted=float(fields["SubmissionTime"]),
            started=float(fields.get("StartTime", 0)) or None,
            slots=int(fields.get("ReqProcs", 0)),
            time_limit=float(fields.get("ReqAWDuration", 0)) or None,
            ending=_ending(fields) if state is State.ENDED else None,
        )
    except (KeyError, ValueError, UsageError) as error:
        raise SchedulerError(f"a job in showq's listing cannot be read ({error})") from None


def _state(fields: Mapping[str, str]) -> State:
    """A hold is shown in place of the state, even on a job that runs or is over."""
    state = _STATES.get(fields["State"], State.UNKNOWN)
    if state is not State.HELD:
        return state
    return State.ENDED if "CompletionCode" in fields else State.RUNNING if "MasterHost" in fields else state


def _ending(fields: Mapping[str, str]) -> Ending:
    code = fields.get("CompletionCode", "")
    if code.startswith("-"):  # the resource manager's own codes
        return Ending(Outcome.FAILED)
    if not code.isdigit():  # CNCLD, or CNCLD(271)
        return Ending(Outcome.CANCELLED)
    # The code is also 0 for a job that never gave one.
    return Ending.of(int(code)) if int(code) or fields["State"] == "Completed" else Ending(Outcome.UNKNOWN)


class Msub(Dialect):
    prefix = "#MSUB"
    reply = bare_reply = _ID
    job_variable = "MOAB_JOBID"
    task_variable = "MOAB_JOBARRAYINDEX"
    array_option = r"-t"
    host_file = "$PBS_NODEFILE"
    loses = pbs_qsub.Qsub.loses
    spools = True

    def options(self, job: Description, files: Files) -> list[Option]:
        kinds = (("afterany", job.after), ("afterok", job.after_ok))
        conditions = [":".join([kind, *self.dependencies(ids)]) for kind, ids in kinds if ids]
        return [
            *pbs_qsub.common_options(job, files),
            *pbs_qsub.node_options(self, job),
            *given(
                (True, "-E"),  # sets MOAB_JOBID
                (job.exclusive, "-l", "naccesspolicy=singlejob"),
                (job.array, "-t", job.array and f"{job.name}[{job.array.spans()}]{job.array.throttle}"),
                # After a colon Moab expects a job, and after a comma another resource.
                (conditions, "-l", f"depend={'&'.join(conditions)}"),
            ),
        ]

    def command(self, job: Description, files: Files, script: str) -> Command:
        if job.interactive:
            return pbs_qsub.shell_only(self, "msub", job, files)
        return Command(["msub", *job.scheduler_options, files.name("sh")])
