# SPDX-License-Identifier: GPL-3.0-or-later
"""What every action does around its work: read the options, and hand the result over as a file, a table or a query."""

from __future__ import annotations

import contextlib
import functools
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from ansible.plugins.action import ActionBase

from ..module_utils.errors import JobwardenError, UsageError
from ..module_utils.module_front import outcome
from ..module_utils.node import storage
from ..module_utils.query import apply, compile_query
from ..module_utils.text import printable
from . import awx, interrupts, option_specs, playbook_options, printing
from .ansible_transport import AnsibleTransport
from .inventory import Inventory
from .option_specs import Spec, convert, is_blank
from .playbook_options import Option

OPTIONS = ("report", "write_on", "print_table")
Result = Mapping[str, Any]

_NOT_VARIABLES = ("print_table", "query", "from_variables", "recap", "timeout")
# Variables of every playbook that stand for a keyword of its task.
_KEYWORDS = [
    playbook_options.DRY_RUN,
    Option("scheduler_environment", ["scheduler_environment"], {"type": "dict", "default": {}}),
]
_WRITE_DEADLINE = 30


class DeliveringAction(ActionBase):
    """A subclass is named after its module, whose documentation declares the options."""

    # For `from_variables`: the variables of each option that is not read from the variable of its own name,
    variables_for: ClassVar[Mapping[str, Sequence[str]]] = {}
    # the options whose bare name counts in an inventory, because a mix-up can destroy nothing,
    settings: ClassVar[Sequence[str]] = ()
    # and other variables that the action heeds, so that their near misses are refused too.
    other_variables: ClassVar[Sequence[str]] = ()

    def result(self) -> Result:
        """Do the work. `self._task.args` has the options."""
        raise NotImplementedError

    def lines(self, result: Result) -> Iterable[str]:
        """The result for a person."""
        raise NotImplementedError

    def hand_over(self, result: dict[str, Any], answer: Sequence[str]) -> dict[str, Any]:
        """Print the answer, and return the task's result."""
        printing.show(answer, self.task_vars)
        return result

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self.task_vars = task_vars or {}
        self.notes: list[str] = []  # about the options
        self._report: str | None = None
        with interrupts.put_off(), contextlib.ExitStack() as self._open:
            result = outcome(self._checked_result)
            answer = self._answer(result)
            if self.notes:
                result["notes"] = [*result.get("notes", ()), *self.notes]
            if self._report:
                self._save_report(self._report, result)
        return self.hand_over(result, answer)

    def _checked_result(self) -> Result:
        """A wrong option stops us before the work."""
        try:
            self.read_options()
        except UsageError as error:
            raise UsageError(f"{str(error).rstrip('.')}. Nothing was changed.".replace("?.", "?")) from None
        arguments = self._task.args
        query = compile_query(arguments["query"]) if arguments.get("query") else None
        self._report = self.output("report")
        result = self.result()
        return {**result, "query_result": apply(query, result)} if query and "version" in result else result

    def _answer(self, result: Result) -> list[str]:
        if self._task.args.get("print_table") is not True or self._task.no_log:
            return []
        # Results of our own have a version. Any other is a bare failure, and Ansible shows its message.
        with printing.as_stdout_allows():
            return [*map(printable, self.notes), *(self.lines(result) if "version" in result else ())]

    # Options

    @classmethod
    def spec(cls) -> Mapping[str, Spec]:
        """The module's options."""
        # Mitogen runs a subclass of its own.
        file = next(each.__module__ for each in cls.__mro__ if ".plugins.action." in each.__module__)
        return option_specs.of_module(file.rpartition(".")[2])

    @classmethod
    def playbook_options(cls) -> list[Option]:
        """What `from_variables` reads."""
        options = [
            Option(name, cls.variables_for.get(name, [name]), spec, name in cls.settings)
            for name, spec in cls.spec().items()
            if name not in _NOT_VARIABLES
        ]
        return [*options, *_KEYWORDS]

    @functools.cached_property
    def inventory(self) -> Inventory:
        """The inventory, as this task sees it."""
        return Inventory(self._task, self._templar, self.task_vars)

    def read_options(self) -> None:
        """Complete `self._task.args`."""
        arguments = self._task.args
        for name in ("from_variables", "print_table"):
            if name in arguments:
                arguments[name] = convert(arguments[name], {"type": "bool"}, name)
        if arguments.get("from_variables"):
            self._read_variables()
        if not is_blank(arguments.get("write_on")):
            convert(arguments["write_on"], self.spec()["write_on"], "write_on")

    def _read_variables(self) -> None:
        task, inventory = self._task, self.inventory
        head = task.args.get("scheduler_host") or playbook_options.setting("scheduler_host", inventory.sources())
        if not head:
            inventory.check_group("head")
        inventory.head = str(head or inventory.head)
        options = self.playbook_options()
        free = [option for option in options if option.name not in task.args]
        fixed = [variable for option in options if option not in free for variable in option.variables]
        values, notes = playbook_options.choose(free, inventory.sources(), [*fixed, *self.other_variables])
        self.notes += notes
        task.check_mode = values.pop("dry_run") or task.check_mode
        if environment := values.pop("scheduler_environment", None):
            task.environment = [*(task.environment or ()), environment]
        task.args.update(values)

    # Files

    @functools.cached_property
    def transport(self) -> AnsibleTransport:
        """It is closed when the task ends."""
        transport = AnsibleTransport(self._task, self._templar, self._play_context, self.inventory, self.task_vars)
        self._open.callback(transport.close)
        return transport

    def head_name(self) -> str:
        """Where the scheduler's commands run."""
        return self.inventory.head

    def output(self, option: str) -> str | None:
        """The path that an option names, if `save` can write it."""
        path = self._task.args.get(option)
        if is_blank(path):
            return None
        if not isinstance(path, str):
            raise UsageError(f"{option} must be the name of a file")
        if self._task.args.get("write_on") == "head":
            self.transport.call(self.head_name(), {"operation": "check_destination", "path": path}, _WRITE_DEADLINE)
            return path
        if awx.is_running_us(self.task_vars):
            self.notes.append(f"{path} is written inside AWX's container. To keep it, set write_on=head.")
        storage.check_destination(os.path.expandvars(path))
        return os.path.expandvars(path)

    def save(self, path: str, text: str) -> None:
        """Write a file on the controller, or on the head if `write_on` says so."""
        if self._task.args.get("write_on") == "head":
            self.transport.call(self.head_name(), {"operation": "save", "path": path, "text": text}, _WRITE_DEADLINE)
        else:
            storage.save(path, text)

    def _save_report(self, path: str, result: dict[str, Any]) -> None:
        saved = {key: value for key, value in result.items() if not key.startswith(("_ansible", "invocation"))}
        try:
            self.save(path, json.dumps(saved, indent=2, default=str) + "\n")
        except JobwardenError as error:
            result.update(failed=True, msg=result["msg"] if result.get("failed") else str(error))
