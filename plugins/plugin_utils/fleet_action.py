# SPDX-License-Identifier: GPL-3.0-or-later
"""The action of a task that spans hosts: it runs once, on the controller, and calls them all itself."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..module_utils import hostlist, schedulers
from ..module_utils.hosts import addresses
from ..module_utils.hosts.fleet import Fleet
from ..module_utils.hosts.head import Head
from ..module_utils.leftovers.brakes import Brakes
from ..module_utils.schedulers.base import Scheduler
from . import awx, protections, recap
from .delivery import DeliveringAction, Result
from .option_specs import is_blank

SETTINGS = ("deadline", "fanout")


class FleetAction(DeliveringAction):
    """A subclass gives `work` and `lines`."""

    # Without this, a task that forgot run_once would do all of the work once for each host.
    BYPASS_HOST_LOOP = True
    _requires_connection = False

    options: Mapping[str, Any]  # checked, and with their defaults
    fleet: Fleet | None = None

    def work(self, options: Mapping[str, Any], scheduler: Scheduler, hosts: Fleet) -> Result:
        """Run the workflow."""
        raise NotImplementedError

    def around(self, options: Mapping[str, Any], work: Callable[[], Result]) -> Result:
        """For what must happen even if the head cannot be reached."""
        return work()

    def artifacts(self, result: Result) -> Mapping[str, Any]:
        """What AWX hands to a workflow's later steps. They become variables there, so no text of a user's goes in."""
        return {}

    def read_options(self) -> None:
        super().read_options()
        arguments = self._task.args
        for name, option in self.spec().items():
            # A survey's blank answer means the default. Not for a switch: a blank leftovers_only must not delete.
            if "default" in option and option["type"] != "bool" and is_blank(arguments.get(name)):
                arguments.pop(name, None)
        _, self.options = self.validate_argument_spec(self.spec())
        self.inventory.head = self.options["scheduler_host"] or self.inventory.head
        if not self.options["scheduler_host"]:
            self.inventory.check_group("head")
        if not self.options.get("sliced"):
            self.inventory.check_group("compute")
            self.inventory.check_group("login")

    def result(self) -> Result:
        return self.around(self.options, self._connect_and_work)

    def _connect_and_work(self) -> Result:
        options, inventory = self.options, self.inventory
        fleet = self.fleet = Fleet(
            self.transport,
            options["deadline"],
            options["fanout"],
            inventory.is_within_limit,
            address=inventory.address,
            entries=inventory.entries,
        )
        environment: dict[str, Any] = {}
        self._compute_environment_string(environment)
        head = Head(self.transport, inventory.head, fleet.deadline, {key: str(environment[key]) for key in environment})
        head.log_fields.update(self._launched_by())
        self.transport.site_python = head.facts.settings["python"]
        scheduler = schedulers.choose(head, options["scheduler"])
        locate = functools.partial(addresses.locate, scheduler)
        inventory.meet(head.facts.hostname, lambda host: fleet.host(host).spellings, locate)
        return self.work(options, scheduler, fleet)

    def _launched_by(self) -> dict[str, str]:
        if awx.is_running_us(self.task_vars):
            return {"via": "awx", **awx.log_fields(self.inventory.variables.caller)}
        return {"via": "event rule" if self.options.get("unattended") else "playbook"}

    def named_hosts(self) -> list[str] | None:
        """The option `hosts`, in which node[01-16] stands for sixteen."""
        named = self.options["hosts"]
        return None if named is None else hostlist.expand(",".join(named))  # Ansible has split node[1,3] at its comma

    def brakes(self, min_age: float = 0) -> Callable[[str], Brakes]:
        """Each host's protections. The nodes' own are checked here, before anything is ended."""
        inventory = self.inventory
        given = {name: self.options[name] for name in protections.NAMES if name in self._task.args}
        callers = {"the caller": inventory.variables.caller}
        self.notes += protections.notes(given, inventory.sources().nodes, min_age)
        protections.brakes(given, callers)
        return functools.cache(
            lambda host: protections.brakes(given, {**callers, **inventory.variables_of(host)}, min_age)
        )

    def hand_over(self, result: dict[str, Any], answer: Sequence[str]) -> dict[str, Any]:
        if self.fleet and "version" in result:
            result["inventory_names"] = _inventory_names(self.fleet, result)
        # A failed task sets no artifact, and AWX needs one. Elsewhere a run that did nothing can fail at once.
        has_more_to_do = "version" in result or awx.is_running_us(self.task_vars)
        if not (self._task.args.get("recap") and has_more_to_do):
            return super().hand_over(result, answer)
        entries = recap.ending_with(answer, result, self.task_vars["inventory_hostname"])
        stats = {"data": self.artifacts(result), "per_host": False, "aggregate": False}
        return {
            **result,
            "failed": False,
            "recap": {"time": time.time_ns(), "entries": entries},
            "ansible_stats": stats,
        }

    def outcome_fields(self, result: Result) -> dict[str, Any]:
        """What every artifact has."""
        return {
            "succeeded": not result.get("failed"),
            "dry_run": result.get("dry_run", self._task.check_mode),
            "reason": awx.artifact_text(result["msg"]),
            "unreachable_hosts": result.get("hosts", {}).get("unreachable", []),
        }


def _inventory_names(fleet: Fleet, result: Result) -> dict[str, str]:
    """The entries of the hosts that the inventory knows under another name."""
    hosts = [fleet.host(name) for name in result.get("hosts", {}).get("asked", ())]
    return {host.name: host.entry for host in hosts if host.entry not in ("", host.name)}
