# SPDX-License-Identifier: GPL-3.0-or-later
"""Slurm."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ... import hostlist
from ...errors import SchedulerError, UsageError
from ..base import Deletion, Job, Scheduler, Selector, State, parse_tasks, trusted
from . import squeue

if TYPE_CHECKING:
    from ..dialect import Dialect

_ID = re.compile(r"([1-9]\d{0,9})(?:_(\d{1,10})|_\[([\d,:-]+)(?:%\d+)?\]|\+(0|[1-9]\d{0,3}))?", re.ASCII)
_ALREADY_GONE = re.compile(r"Invalid job id specified|already completing or completed|already finished")
# Beyond this many ids, one listing of everything is cheaper than a filter.
_IDS_PER_COMMAND = 2000


class Slurm(Scheduler):
    name = "slurm"
    proven = True
    shows_deletion = True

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
        raise UsageError(f"{text!r} is not a Slurm job id. Write 1234, 1234_5 for a task, 1234_[1-9] or 1234+1.")

    def jobs(self, selectors: Sequence[Selector] | None = None, owner: str | None = None) -> list[Job]:
        return self._jobs(selectors, owner, squeue.FIELDS, squeue.job)

    def describe(self, selectors: Sequence[Selector] | None = None, owner: str | None = None) -> list[Job]:
        from . import details

        return self._jobs(selectors, owner, details.FIELDS, details.job)

    def history(self, selectors: Sequence[Selector]) -> list[Job]:
        from . import details

        return details.parse_accounts(self.ask(details.accounts(selectors)))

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
        return [job for job in jobs if job.number in wanted or job.run.job in wanted] if wanted else jobs

    def delete(self, selectors: Sequence[Selector], force: bool = False) -> Deletion:
        if force:
            raise SchedulerError(
                "Slurm cannot force one job out of the queue. It leaves when its node answers, or is set down "
                "(scontrol update nodename=NODE state=down reason=...), which ends every job on that node."
            )
        output = self.head.run(squeue.command("scancel", *(selector.id for selector in selectors)))
        lines = output.stderr.splitlines()
        refusals = [line for line in lines if not _ALREADY_GONE.search(line)]
        if any("error" in line for line in refusals) or (output.status != 0 and (refusals or not lines)):
            raise SchedulerError(f"scancel failed: {' '.join(refusals) or f'exit status {output.status}'}")
        return Deletion(output.words)

    def hosts(self) -> list[str]:
        return hostlist.expand(self.ask(squeue.command("sinfo", "--all", "--noheader", "--format=%N")))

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
        self.ask(squeue.command("scontrol", "update", f"nodename={','.join(hosts)}", "state=drain", f"reason={reason}"))


def _for_scancel(number: str, ranges: Sequence[range]) -> str:
    """scancel takes neither a limit (%2) nor a step (:2)."""
    spans = [f"{r[0]}-{r[-1]}" if len(r) > 1 and r.step == 1 else ",".join(map(str, r)) for r in ranges]
    tasks = ",".join(spans)
    return f"{number}_{tasks}" if tasks.isdigit() else f"{number}_[{tasks}]"
