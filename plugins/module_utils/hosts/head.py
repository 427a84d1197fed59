# SPDX-License-Identifier: GPL-3.0-or-later
"""The host that runs the scheduler's commands and keeps the records."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import UsageError
from ..node.commands import Command, Output
from .transports.base import InProcess, Transport, check_time

_SPEAKER = re.compile(r"^\w+: (?:error: |warning: )?")


class Facts(NamedTuple):
    hostname: str
    uid: int
    who: str  # the person behind the call: the user, or "root (sudo from alice)"
    now: float
    home: str
    variables: Mapping[str, str]  # those that locate a scheduler
    settings: Mapping[str, Any]


class Head:
    """With no arguments, this host."""

    def __init__(
        self,
        transport: Transport | None = None,
        host: str = "localhost",
        timeout: float = 30,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        check_time("time limit", timeout)
        self.transport = transport or InProcess()
        self.host = host
        self.timeout = timeout
        self.environment = dict(environment or {})
        self.facts = Facts(*self.call("facts", environment=self.environment))
        self._asked = time.monotonic()
        # What every log entry of this run says about who is behind it, and why. A front may add to it.
        self.log_fields: dict[str, object] = {
            "who": self.facts.who,
            "via": os.environ.get("JOBWARDEN_VIA") or "command",
        }
        self.notes: list[str] = []  # for the result: what was odd, and did not stop the work
        # Complaints that leave a command's answer whole. A scheduler's back end adds those that it knows.
        listed = [str(words).strip() for words in self.facts.settings.get("harmless_complaints", ())]
        self.harmless = [re.compile(re.escape(words)) for words in listed if words]
        self._ahead: list[Command] = []
        self._answered_ahead: list[tuple[Command, Output]] = []

    @property
    def is_scheduled(self) -> bool:
        """Whether a timer or an AWX schedule started this run. It keeps records even if it only reports."""
        return self.log_fields["via"] == "timer" or bool(self.log_fields.get("awx_schedule"))

    def note(self, text: str) -> None:
        """Add to `notes`, once."""
        if text not in self.notes:
            self.notes.append(text)

    def call(self, operation: str, **arguments: object) -> Any:
        # The margin lets a command's own time limit speak first: its message names the command.
        return self.transport.call(self.host, {"operation": operation, **arguments}, self.timeout + 5)

    def now(self) -> float:
        """The time by the head's clock, which is the scheduler's."""
        return self.facts.now + time.monotonic() - self._asked

    def run(self, command: Command) -> Output:
        return self.run_all([command])[0]

    def run_all(self, commands: Sequence[Command]) -> list[Output]:
        """Run commands side by side, in one visit. Harmless complaints move from their standard error to `notes`."""
        if commands and [command for command, _ in self._answered_ahead] == list(commands):
            answered, self._answered_ahead = self._answered_ahead, []
            return [output for _, output in answered]
        ahead, self._ahead = self._ahead, []
        if ahead == list(commands):
            ahead = []
        outputs = [self._without_harmless(output) for output in self._execute([*commands, *ahead])]
        if ahead:
            self._answered_ahead = list(zip(ahead, outputs[len(commands) :]))
        return outputs[: len(commands)]

    def run_ahead(self, commands: Sequence[Command]) -> None:
        """Have these run beside the next commands. Their outputs are kept for one `run_all` of just these."""
        self._ahead = list(commands)

    def _execute(self, commands: Sequence[Command]) -> list[Output]:
        replies = self.call("run", commands=commands, timeout=self.timeout, environment=self.environment)
        return [Output(*reply) for reply in replies]

    def _without_harmless(self, output: Output) -> Output:
        kept = []
        for line in output.stderr.splitlines(keepends=True):
            if any(pattern.search(line) for pattern in self.harmless):
                # Each of Slurm's commands makes the same complaint under its own name.
                self.note(f"The scheduler complains, but answers in full: {_SPEAKER.sub('', line).strip()}")
            else:
                kept.append(line)
        return output._replace(stderr="".join(kept))

    def read(self, *paths: str) -> list[str | None]:
        """Small text files; None for one that is not there."""
        return list(self.call("read", paths=paths))

    def installed(self, *programs: str) -> set[str]:
        return set(self.call("installed", programs=programs, environment=self.environment))

    def uids(self, *users: str) -> dict[str, int | None]:
        """Resolve user names. Nodes never do: their directory service may be what is broken."""
        return dict(self.call("uids", users=users))

    def uid(self, user: str) -> int:
        """That of a user whom the caller named."""
        uid = self.uids(user)[user]
        if uid is None:
            raise UsageError(f"there is no user {user!r} on {self.facts.hostname}")
        return uid

    def users(self, *uids: int) -> dict[int, str]:
        """Name uids. One with no account is named by its number."""
        return {int(uid): name for uid, name in self.call("users", uids=uids).items()} if uids else {}
