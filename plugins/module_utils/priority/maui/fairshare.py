# SPDX-License-Identifier: GPL-3.0-or-later
"""Usage from the FS.* files, and the distance of each credential from its target."""

from __future__ import annotations

from collections.abc import Callable

from ...errors import JobwardenError
from ..model import Finding
from . import syntax
from .policy import Policy

_KINDS = {"user": "user", "group": "group", "acct": "account", "qos": "qos", "class": "class"}
_TOTAL = ("total", "")


class Usage:
    """The present window plus the decayed earlier ones. `load` gives a file's text by its name, or None."""

    def __init__(self, policy: Policy, now: float, load: Callable[[str], str | None]) -> None:
        self.policy = policy
        self.findings: list[Finding] = []
        self._present: dict[tuple[str, str], float] = {}
        self._past: dict[tuple[str, str], float] = {}
        for age, name in enumerate(windows(policy, now)):
            entries = self._parse(name, load(name) or "")
            if age == 0:
                self._present = entries
                continue
            entries.pop(("qos", "DEFAULT"), None)  # Maui's loop over the QOSs starts one too late
            for key, used in entries.items():
                self._past[key] = self._past.get(key, 0.0) + used * _decay(policy, age)
        self.total = self.of(*_TOTAL)

    def of(self, kind: str, name: str) -> float:
        return self._present.get((kind, name), 0.0) + self._past.get((kind, name), 0.0)

    def factor(self, kind: str, name: str | None) -> float:
        """The raw fairshare value of a job's credential."""
        credential = self.policy.credential(kind, name)
        if credential.fstarget <= 0 and kind != "class":
            credential = self.policy.credential(kind, "DEFAULT")
        if name is None or credential.fstarget <= 0 or self.total <= 0 or credential.fsmode in ("^", "%"):
            return 0.0
        percent = self.of(kind, name) / self.total * 100.0
        value = 1.0 - percent / credential.fstarget if self.policy.percent_based else credential.fstarget - percent
        return {"+": max(value, 0.0), "-": min(value, 0.0)}.get(credential.fsmode, value)

    def _parse(self, file: str, text: str) -> dict[tuple[str, str], float]:
        entries = {}
        for number, line in enumerate(text.split("\n"), 1):
            words = line.partition("#")[0].split()
            if not words:
                continue
            kind, name, figure = (*words, "", "")[:3]
            used, rest = syntax.real(figure)
            key = _TOTAL if kind in ("sched", "TOTAL") else (_KINDS.get(kind, ""), name)
            if rest == figure or not key[0]:
                fix = f"write a type ({', '.join(_KINDS)} or sched), a name and a number"
                self.findings.append(Finding("Maui skips this line", fix, file, number))
                continue
            if rest or words[3:]:
                self.findings.append(Finding(f"Maui reads the usage as {used:g}", "write a plain number", file, number))
            entries[key] = used
        return entries


def windows(policy: Policy, now: float) -> list[str]:
    """The names of the files that count, the newest first."""
    interval, depth = int(policy.values["FSINTERVAL"]), int(policy.values["FSDEPTH"])
    if not policy.fairshare or depth < 0:
        return []
    if interval <= 0:
        raise JobwardenError(f"{policy.origins['FSINTERVAL'].place}: FSINTERVAL must be above 0; Maui would crash")
    start = int(now) - int(now) % interval
    return [f"FS.{start - age * interval}" for age in range(max(depth, 1))]


def _decay(policy: Policy, age: int) -> float:
    if abs(policy.values["FSDECAY"]) > 1e6:
        raise JobwardenError(f"{policy.origins['FSDECAY'].place}: FSDECAY is far too large; it is meant to be 0 to 1")
    return policy.values["FSDECAY"] ** age
