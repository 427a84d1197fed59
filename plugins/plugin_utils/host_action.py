# SPDX-License-Identifier: GPL-3.0-or-later
"""The action of a role's module. It looks at the host with one line of shell, which finds a Python for the module.

A host's `python3` may be too old for us and for Ansible. And a module takes ten times as long as that line, so the
same look tells whether the module is needed at all.
"""

from __future__ import annotations

import contextlib
import re
import shlex
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ..module_utils.errors import JobwardenError
from ..module_utils.hosts.transports.wire import PYTHONS
from ..module_utils.module_front import outcome

PYTHON_OPTION = {"python": {"type": "str", "default": "auto"}}

_MARK = "jobwarden-found"
_IS_USABLE = "import sys; assert sys.version_info >= (3, 9); print(sys.implementation.cache_tag)"


class Look(NamedTuple):
    """What one line of shell found on a host."""

    python: str
    python_tag: str  # like cpython-39; empty if the host has no Python that will do
    hostname: str
    passed: bool  # the caller's test

    def require_python(self) -> None:
        """Say what to install, if a module cannot run."""
        if self.python_tag:
            return
        if self.python != "auto":
            raise JobwardenError(f"{self.python} is missing or older than 3.9. Correct tools_python, or leave it out.")
        raise JobwardenError(
            f"{self.hostname} has no Python 3.9 or later. Install python3.11 (RHEL 8) or python311 (SLES 15), "
            "or deploy with tools_install_python=true."
        )


class HostAction(ActionBase):
    controller_options: ClassVar[tuple[str, ...]] = ("python",)
    options: ClassVar[dict[str, dict[str, Any]]]

    def work(self, options: Mapping[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self.variables = task_vars or {}
        self.dry_run = bool(self._task.check_mode)
        _, options = self.validate_argument_spec({**self.options, **PYTHON_OPTION})
        result = {"changed": False, "changes": [], "advice": [], **outcome(lambda: self.work(options))}
        return {**result, "dry_run": self.dry_run}

    def look(self, python: str, test: str = "true") -> Look:
        """Find the Python, and run a shell test."""
        if python != "auto" and not re.fullmatch(r"/\S+", python):
            raise JobwardenError(f"the Python must be auto or an absolute path without spaces, and not {python!r}")
        candidates = f"{PYTHONS} {shlex.quote(self._ansibles_python())}" if python == "auto" else shlex.quote(python)
        said = self.shell(
            f'for python in {candidates}; do tag=$("$python" -IS -c {shlex.quote(_IS_USABLE)} 2>/dev/null) && break; '
            f'done; {{ {test}; }} >/dev/null 2>&1; passed=$?; echo; echo {_MARK} $passed "$(uname -n)" "$tag" "$python"'
        )
        found = re.search(rf"^{_MARK} (\d+) (\S+) (\S*) (.*?)\r?$", said, re.MULTILINE)
        if not found:
            raise JobwardenError(f"the host could not run a shell command: {' '.join(said.split())}")
        status, hostname, tag, path = found.groups()
        return Look(path if tag else python, tag, hostname, passed=status == "0")

    def shell(self, line: str) -> str:
        """All that a command says, in the task's environment. It must be one line with no `!`, for a csh's sake."""
        done = self._low_level_execute_command(f"{self._compute_environment_string()} /bin/sh -c {shlex.quote(line)}")
        return f"{done['stdout']}\n{done['stderr']}"

    def module(self, look: Look, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Run the task's module in the Python that was found."""
        if self.dry_run and not look.python_tag:  # the tools role would have installed one, or has said why not
            return {"changed": True, "changes": ["more, which cannot be listed until the host has a Python"]}
        look.require_python()
        variables = {**self.variables, "ansible_python_interpreter": look.python}
        if host := self._task.delegate_to:
            theirs = {**self._target_variables(), "ansible_python_interpreter": look.python}
            variables["ansible_delegated_vars"] = {host: theirs}
        given = {name: value for name, value in arguments.items() if value is not None}
        result = self._execute_module(module_args=given, task_vars=variables)
        result.pop("invocation", None)
        return {**result, "python": look.python}

    def names(self, look: Look) -> list[str]:
        """All that the scheduler may call the host."""
        return [self.variables["inventory_hostname"], look.hostname, str(self._play_context.remote_addr)]

    def _target_variables(self) -> Mapping[str, Any]:
        host = self._task.delegate_to
        return dict(self.variables["ansible_delegated_vars"][host]) if host else self.variables

    def _ansibles_python(self) -> str:
        with contextlib.suppress(AnsibleError):
            path = str(self._templar.template(self._target_variables().get("ansible_python_interpreter", "")))
            if re.fullmatch(r"/\S+", path):
                return path
        return "/usr/bin/python3"
