# SPDX-License-Identifier: GPL-3.0-or-later
"""The action of a task that spans hosts: it runs once, on the controller, and calls them all itself."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

from ansible.plugins.action import ActionBase

from ..module_utils import schedulers
from ..module_utils.hosts import fleet
from ..module_utils.hosts.head import Head
from ..module_utils.module_front import SCHEDULER_OPTION
from ..module_utils.schedulers.base import Scheduler
from . import delivery, playbook_variables
from .ansible_transport import AnsibleTransport
from .inventory import Inventory

OPTIONS: dict[str, dict[str, Any]] = {
    **SCHEDULER_OPTION,
    **delivery.OPTIONS,
    "scheduler_host": {"type": "str"},
    "deadline": {"type": "float", "default": fleet.DEADLINE},
    "fanout": {"type": "int", "default": fleet.FANOUT},
}


class FleetAction(ActionBase):
    # Without this, a task that forgot run_once would do all of the work once for each host.
    BYPASS_HOST_LOOP = True
    _requires_connection = False

    options: ClassVar[dict[str, dict[str, Any]]]
    inventory: Inventory

    def work(self, options: Mapping[str, Any], scheduler: Scheduler, hosts: fleet.Fleet) -> delivery.Result:
        raise NotImplementedError

    def around(self, options: Mapping[str, Any], work: Callable[[], delivery.Result]) -> delivery.Result:
        """For what must happen even if the head cannot be reached."""
        return work()

    def lines(self, result: delivery.Result) -> Iterable[str]:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        spec = {**OPTIONS, **self.options}
        playbook_variables.correct(self._task, self._templar, task_vars or {}, spec)
        for name, option in spec.items():
            # A survey's blank answer means the default. Not for a switch: a blank leftovers_only must not delete.
            if "default" in option and option["type"] != "bool" and self._task.args.get(name) in ("", None):
                self._task.args.pop(name, None)
        _, options = self.validate_argument_spec(spec)
        self.inventory = Inventory(self._task, self._templar)

        def connect_and_work() -> delivery.Result:
            environment: dict[str, Any] = {}
            self._compute_environment_string(environment)
            name = options["scheduler_host"] or self.inventory.head()
            with contextlib.closing(AnsibleTransport(self, self.inventory, task_vars or {}, name)) as transport:
                limit, address = self.inventory.is_within_limit, self.inventory.address
                hosts = fleet.Fleet(transport, options["deadline"], options["fanout"], limit, address=address)
                head = Head(transport, name, hosts.deadline, {key: str(value) for key, value in environment.items()})
                self.inventory.aliases[head.facts.hostname] = name
                return self.work(options, schedulers.choose(head, options["scheduler"]), hosts)

        result = delivery.deliver(
            options, lambda: self.around(options, connect_and_work), self.lines, self._task.no_log
        )
        return {**result, "inventory_names": self.inventory.renamed}
