# SPDX-License-Identifier: GPL-3.0-or-later
"""Try the priority settings of a slurm.conf, and name every other key in it."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...errors import JobwardenError, UsageError
from .. import spelling
from ..model import Finding
from ..snapshot import read_text
from .policy import DEFAULTS, Policy, seconds

_MODELLED = {name.lower() for name in DEFAULTS}
# These shape the fairshare and site factors, or say when Slurm recalculates. A prediction holds all that still.
_NOT_MODELLED = (
    *("PriorityType", "PriorityCalcPeriod", "PriorityDecayHalfLife", "PriorityUsageResetPeriod", "PriorityParameters"),
    *("PrioritySiteFactorPlugin", "PrioritySiteFactorParameters", "FairShareDampeningFactor"),
)
_OF_A_PARTITION = ("PriorityTier", "PriorityJobFactor")
_PAIR = re.compile(r'(\w+)\s*[+-]?=\s*("[^"]*"|\S*)')


class _Line(NamedTuple):
    file: str
    number: int
    pairs: list[tuple[str, str]]
    rest: str  # text that is not KEY=VALUE


def load(policy: Policy, path: str) -> list[Finding]:
    """Take the file's settings, with Slurm's defaults for what it leaves out. Return what was not used."""
    lines = list(_lines([path]))
    keys = [key.lower() for line in lines for key, _ in line.pairs]
    if not any(key.startswith("priority") or key in ("clustername", "partitionname") for key in keys):
        raise JobwardenError(f"{path} is not a slurm.conf: it has no priority setting, ClusterName or partition")
    for name, default in DEFAULTS.items():
        policy.set(name, default)
    loader = _Loader(policy)
    for line in lines:
        try:
            loader.take(line)
        except UsageError as error:
            raise JobwardenError(f"{line.file}:{line.number}: {error}") from None
    if loader.others:
        message = f"these are not priority settings, and were not used: {', '.join(loader.others)}"
        loader.findings.append(Finding(message, "check the spelling of any that is meant to be one", path))
    return loader.findings


class _Loader:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.findings: list[Finding] = []
        self.others: dict[str, None] = {}
        self._given: set[str] = set()
        self._partition_defaults = dict.fromkeys(_OF_A_PARTITION, "1")

    def take(self, line: _Line) -> None:
        if line.rest:
            self._find(line, f"{line.rest[:60]!r} is not KEY=VALUE, and was not used", "Slurm would refuse it")
        if line.pairs and line.pairs[0][0].lower() == "partitionname":
            self._partition(line)
        else:
            for key, value in line.pairs:
                self._setting(line, key, value)

    def _setting(self, line: _Line, key: str, value: str) -> None:
        name = key.lower()
        if name in _MODELLED:
            if name in self._given:
                self._find(line, f"{key} is given again, and its earlier value was not used", "remove one")
            self._given.add(name)
            self.policy.set(key, value)
        elif name == "prioritytype" and not value.lower().endswith("multifactor"):
            raise UsageError(f"under {key}={value} jobs go in order of arrival, so there is no priority to predict")
        elif name not in map(str.lower, _NOT_MODELLED):
            self._other(key, [*DEFAULTS, *_NOT_MODELLED], "Slurm")
        elif name != "prioritytype" and not _same(value, self.policy.reported.get(name, "")):
            self._find(line, f"the effect of {key}={value} cannot be predicted", "the order shown is without it")

    def _partition(self, line: _Line) -> None:
        (_, name), *pairs = line.pairs
        spelled = {setting.lower(): setting for setting in _OF_A_PARTITION}
        settings = dict(self._partition_defaults)
        for key, value in sorted(pairs, key=lambda pair: pair[0].lower() != "priority"):
            if key.lower() == "priority":  # the old name of both, which either overrides
                settings = dict.fromkeys(_OF_A_PARTITION, value)
            elif key.lower() in spelled:
                settings[spelled[key.lower()]] = value
            else:
                self._other(key, _OF_A_PARTITION, "a partition")
        if name.upper() == "DEFAULT":
            self._partition_defaults = settings
        elif name in self.policy.tiers:
            for setting, value in settings.items():
                self.policy.set(f"{setting}[{name}]", value)
        else:
            known = self.policy.tiers
            advice = spelling.advice(name, known, f"it has {', '.join(known)}")
            self._find(line, f"the cluster has no partition {name}, so this line was not used", advice)

    def _other(self, key: str, known: Sequence[str], whose: str) -> None:
        if key.lower().startswith("priority"):
            advice = spelling.advice(key, known, f"it has {', '.join(known)}")
            raise UsageError(f"{whose} has no setting {key}; {advice}")
        self.others[key] = None

    def _find(self, line: _Line, message: str, fix: str) -> None:
        self.findings.append(Finding(message, fix, line.file, line.number))


def _same(written: str, reported: str) -> bool:
    """scontrol spells a time in its own way."""
    try:
        return seconds("", written) == seconds("", reported)
    except UsageError:
        return written.lower() == reported.lower()


def _lines(chain: Sequence[str]) -> Iterator[_Line]:
    """Each line of the last file, or of one that it includes."""
    path, joined = chain[-1], ""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        joined += line.partition("#")[0].rstrip()
        if joined.endswith("\\"):
            joined = joined[:-1]
            continue
        words = joined.split()
        if len(words) == 2 and words[0].lower() == "include":
            pattern = os.path.normpath(os.path.join(os.path.dirname(chain[0]), words[1]))
            for target in sorted(glob.glob(pattern)) or [pattern]:
                if target in map(os.path.normpath, chain):
                    raise JobwardenError(f"{path}:{number}: the includes never end ({' -> '.join([*chain, target])})")
                yield from _lines([*chain, target])
        else:
            pairs = [(key, value.strip('"')) for key, value in _PAIR.findall(joined)]
            yield _Line(path, number, pairs, _PAIR.sub("", joined).strip())
        joined = ""
