# SPDX-License-Identifier: GPL-3.0-or-later
"""Slurm."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from ...decide.runs import Run
from ...errors import SchedulerError, UsageError
from ...hosts.head import Head
from ...hosts.resolver import Node, Resolver
from ..base import Deletion, Job, Scheduler, Selector, State, held_hosts_between, parse_tasks, trusted
from . import complaints, folded_tasks, squeue, whereabouts

if TYPE_CHECKING:
    from ...hosts.guest import Access
    from ..dialect import Dialect

_ID = re.compile(r"([1-9]\d{0,9})(?:_(\d{1,10})|_\[([\d,:-]+)(?:%\d+)?\]|\+(0|[1-9]\d{0,3}))?", re.ASCII)
_SLUID = re.compile(r"s[0-9A-Z]{13}")
_ALREADY_GONE = re.compile(r"Invalid job id specified|already completing or completed|already finished")
_WHOLE_HETJOB = re.compile(r"whole_hetjob|whole_pack", re.IGNORECASE)
# Beyond this many ids, one listing of everything is cheaper than a filter.
_IDS_PER_COMMAND = 2000
_FOR_SRUN = ("PATH", "LD_LIBRARY_PATH", "SLURM_CONF")


class Slurm(Scheduler):
    name = "slurm"
    proven = True
    shows_deletion = True
    can_force = False
    node_commands = (whereabouts.COMMAND,)

    def __init__(self, head: Head) -> None:
        super().__init__(head)
        head.harmless.append(complaints.ABOUT_CONFIGURATION)

    def is_configured(self) -> bool:
        usual = ("/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf")
        return "SLURM_CONF" in self.head.facts.variables or any(text is not None for text in self.head.read(*usual))

    @functools.cached_property
    def config(self) -> dict[str, str]:
        """`scontrol show config`."""
        text = self.ask(squeue.command("scontrol", "show", "config"))
        config = dict(re.findall(r"^(\w+) *= (.*)$", text, re.MULTILINE))
        if not config.keys() >= {"ClusterName", "KillWait", "PrivateData"}:
            raise SchedulerError("scontrol's list of settings is cut short")
        return config

    def cluster_names(self) -> list[str]:
        return [self.config["ClusterName"]]

    @classmethod
    def parse_id(cls, text: str) -> Selector:
        match = _ID.fullmatch(text)
        try:
            # scancel would wrap a larger number round, to somebody else's job.
            if match and int(match[1]) < 2**32 - 2:
                number, task, tasks, part = match.groups()
                ranges = parse_tasks(task or tasks) if task or tasks else ()
                if all(span.stop <= 4_000_001 for span in ranges):  # the largest MaxArraySize
                    return Selector(_for_scancel(number, ranges) if ranges else text, number, ranges, part is not None)
        except ValueError:
            pass
        if re.fullmatch(r"[\d_+]+\.\w+", text):
            raise UsageError(f"{text} is a step, and jobwarden works on whole jobs. Write {text.partition('.')[0]}.")
        if _SLUID.fullmatch(text):
            raise UsageError(f"{text} is a SLUID. Write the job's id, which `squeue -j {text} -o %i` shows.")
        raise UsageError(f"{text!r} is not a Slurm job id. Write 1234, 1234_5 for a task, 1234_[1-9] or 1234+1.")

    def selector_for(self, run: Run) -> Selector:
        # A cgroup whose step daemon has died is all that is left of a job's name.
        if _SLUID.fullmatch(run.job) and self._names_cgroups_by_sluid():
            return Selector(run.job, run.job)
        return self.parse_id(run.job)

    def jobs(self, selectors: Sequence[Selector] | None = None, owner: str | None = None) -> list[Job]:
        jobs = self._brief(selectors, owner)
        # In a listing of everything, a folded task's earlier run passes for one that is over, which it is.
        return self._with_folded_tasks(jobs) if selectors else jobs

    def _brief(self, selectors: Sequence[Selector] | None, owner: str | None) -> list[Job]:
        if self._names_cgroups_by_sluid():
            return self._jobs(selectors, owner, (*squeue.FIELDS, "Sluid"), squeue.job_with_sluid)
        return self._jobs(selectors, owner, squeue.FIELDS, squeue.job)

    def _names_cgroups_by_sluid(self) -> bool:
        """An older squeue refuses the field. All that looks at processes has read the settings before it lists jobs."""
        settings = vars(self).get("config", {})
        version = re.match(r"(\d+)\.(\d+)", settings.get("SLURM_VERSION", ""))
        return bool(version and (int(version[1]), int(version[2])) >= (26, 5))

    def _with_folded_tasks(self, jobs: list[Job]) -> list[Job]:
        arrays = folded_tasks.waiting_arrays(jobs)
        raw_ids: set[str] = set()
        for start in range(0, len(arrays), _IDS_PER_COMMAND):
            raw_ids.update(self.ask(folded_tasks.raw_ids(arrays[start : start + _IDS_PER_COMMAND])).split())
        folded = sorted(raw_ids - {job.run.job for job in jobs})
        tasks = []
        # Asked for without their array, they have no row to be folded into.
        for start in range(0, len(folded), _IDS_PER_COMMAND):
            some = [Selector(raw, raw) for raw in folded[start : start + _IDS_PER_COMMAND]]
            tasks += self._brief(some, None)
        return folded_tasks.unfolded(jobs, tasks) if tasks else jobs

    def describe(self, selectors: Sequence[Selector] | None = None, owner: str | None = None) -> list[Job]:
        from . import details

        return self._jobs(selectors, owner, details.FIELDS, details.job)

    def history(self, selectors: Sequence[Selector]) -> list[Job]:
        from . import details

        return details.parse_accounts(self.ask(details.accounts(selectors)))

    def past_runs(self, since: float, until: float, owner: str | None = None, numbers: Sequence[str] = ()) -> list[Job]:
        from . import accounts

        command = accounts.command(since, until, owner, numbers if len(numbers) <= _IDS_PER_COMMAND else ())
        return held_hosts_between(accounts.parse(self.ask(command)), since, until, numbers)

    def dialect(self) -> Dialect:
        from .sbatch import Sbatch

        return Sbatch(self)

    def _jobs(
        self,
        selectors: Sequence[Selector] | None,
        owner: str | None,
        fields: Sequence[str],
        read: Callable[[Sequence[str]], Job],
    ) -> list[Job]:
        numbers = list(dict.fromkeys(selector.number for selector in selectors or ()))
        if selectors is not None and not numbers:
            return []
        listing = squeue.Listing(fields)
        options = [f"--jobs={','.join(numbers)}"] if 0 < len(numbers) <= _IDS_PER_COMMAND else []
        command = listing.command("--states=all", *options, *([f"--user={owner}"] if owner else []))
        output = self.head.run(command)
        if len(numbers) == 1 and output.stderr.strip() == "slurm_load_jobs error: Invalid job id specified":
            return []
        jobs = [read(row) for row in listing.rows(trusted(command, output))]
        wanted = set(numbers)
        return [job for job in jobs if wanted & {job.number, job.run.job, job.alias}] if wanted else jobs

    def delete(self, selectors: Sequence[Selector], force: bool = False) -> Deletion:
        if force:
            raise SchedulerError(
                "Slurm cannot force one job out of the queue. It leaves when its node answers, or is set down "
                "(scontrol update nodename=NODE state=down reason=...), which ends every job on that node."
            )
        refusals = self.refusals(selectors)
        others = [selector.id for selector in selectors if selector not in refusals]
        deletion = self._cancel(others) if others else Deletion("")
        if refusals:
            raise SchedulerError(next(iter(refusals.values())))
        return deletion

    def refusals(self, selectors: Sequence[Selector]) -> dict[Selector, str]:
        found = {}
        recurring = self._from_scrontab(selectors)
        for selector in selectors:
            if (job := selector.number) in recurring:
                cause = f"job {job} comes from a scrontab, and deleting it would disable its line there"
                this_run = f"To end only this run, use `scontrol requeue {job}` and then clean its leftovers"
                found[selector] = f"{cause}. {this_run}. To end it for good, use scancel."
        for selector, job in self._inseparable_components(selectors).items():
            cause = f"Slurm would delete every component of job {job} along with {selector.id}"
            found[selector] = f"{cause}. If you mean them all, write {job}."
        return found

    def _inseparable_components(self, selectors: Sequence[Selector]) -> dict[Selector, str]:
        """The components that would take others with them that were not selected, each with their job's number."""
        if _WHOLE_HETJOB.search(self.config.get("SchedulerParameters", "")):
            suspects = [each for each in selectors if not each.tasks]  # a later component also has a raw id of its own
        else:
            suspects = [each for each in selectors if each.id.endswith("+0")]
        components = [job for job in self.jobs(suspects) if "+" in job.id]
        numbers = {job.number for job in components}
        staying = [job for job in self.jobs(list(map(self.parse_id, numbers))) if job.alive and not job.is_leaving]
        at_risk = {job.number for job in staying if not any(each.covers(job) for each in selectors)}
        return {
            each: job.number for job in components if job.number in at_risk for each in suspects if each.covers(job)
        }

    def _from_scrontab(self, selectors: Sequence[Selector]) -> set[str]:
        if "enable" not in self.config.get("ScronParameters", "").lower():
            return set()
        numbers = {selector.number for selector in selectors}
        output = self.head.run(squeue.command("scontrol", "show", "job", *(numbers if len(numbers) == 1 else ())))
        records = re.split(r"^JobId=(\d+) ", output.stdout, flags=re.MULTILINE)
        return numbers & {number for number, text in zip(records[1::2], records[2::2]) if "\n   CronJob=Yes" in text}

    def _cancel(self, ids: Sequence[str]) -> Deletion:
        output = self.head.run(squeue.command("scancel", *ids))
        lines = output.stderr.splitlines()
        refusals = [line for line in lines if not _ALREADY_GONE.search(line)]
        if any("error" in line for line in refusals) or (output.status != 0 and (refusals or not lines)):
            raise SchedulerError(f"scancel failed: {' '.join(refusals) or f'exit status {output.status}'}")
        return Deletion(output.words)

    def hosts(self) -> list[str]:
        return [node.name for node in self.nodes()]

    def nodes(self) -> list[Node]:
        return whereabouts.parse(self.ask(whereabouts.COMMAND))

    def access(self, ending: Collection[Run] = ()) -> Access:
        from ...hosts.guest import Access

        ways_in: dict[str, Sequence[str]] = {}
        for job in self.jobs(owner=str(self.head.facts.uid)):
            for node in job.hosts if job.state in (State.RUNNING, State.SUSPENDED) and job.run not in ending else ():
                if job.native_state == "RUNNING":
                    ways_in[node] = _inside(job, node)
                else:
                    ways_in.setdefault(node, ())
        # pam_slurm_adopt needs this flag, and nothing else on the head tells of it.
        return Access(ways_in, needs_a_job="contain" in self.config.get("PrologFlags", "").lower())

    def notice(self, jobs: Sequence[Job]) -> float:
        return float(self.config["KillWait"].split()[0]) if jobs else 0

    def lists_every_task(self, rows: Sequence[Job]) -> bool:
        # Slurm forgets a task MinJobAge after it ends, so none of a younger array is missing.
        memory = float(self.config.get("MinJobAge", "1").split()[0]) or float("inf")
        return all(self.head.now() - (job.submitted or 0) < memory for job in rows)

    def lists_every_host(self, job: Job) -> bool:
        # While a job completes, its row has only the nodes that are not done yet.
        return job.state is not State.ENDING

    def sees_every_job(self) -> bool:
        return self.head.facts.uid == 0 or "jobs" not in self.config["PrivateData"]

    def drain(self, hosts: Sequence[str], reason: str) -> None:
        resolver = Resolver(self.nodes(), lambda spelling: (), self.head.facts.hostname)
        nodes = [node for host in hosts for node in resolver.host(host).nodes or [host]]  # a machine may be several
        self.ask(squeue.command("scontrol", "update", f"nodename={','.join(nodes)}", "state=drain", f"reason={reason}"))

    def resume(self, hosts: Sequence[str]) -> None:
        """Return drained or down nodes to service. Slurm refuses this for any other node."""
        self.ask(squeue.command("scontrol", "update", f"nodename={','.join(hosts)}", "state=resume"))


def _inside(job: Job, node: str) -> list[str]:
    """The words that run a program in a step of its own, which takes nothing from the job's other steps."""
    # In a job's shell, variables would give srun that job's size. Only those that say where Slurm is are kept.
    kept = [f"{name}={value}" for name, value in os.environ.items() if name.startswith(_FOR_SRUN)]
    return [
        *("env", "-i", *kept, "srun", f"--jobid={job.run.job}", f"--nodelist={node}", "--nodes=1", "--ntasks=1"),
        *("--overlap", "--mpi=none", "--cpu-bind=none", "--chdir=/", "--job-name=jobwarden", "--quiet"),
    ]


def _for_scancel(number: str, ranges: Sequence[range]) -> str:
    """scancel takes neither a limit (%2) nor a step (:2)."""
    spans = [f"{r[0]}-{r[-1]}" if len(r) > 1 and r.step == 1 else ",".join(map(str, r)) for r in ranges]
    tasks = ",".join(spans)
    return f"{number}_{tasks}" if tasks.isdigit() else f"{number}_[{tasks}]"
