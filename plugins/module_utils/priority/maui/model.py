# SPDX-License-Identifier: GPL-3.0-or-later
"""The Maui model: a policy, its fairshare files and a queue."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Mapping, Sequence

from ...errors import JobwardenError, UsageError
from ...schedulers.torque import MAUI_HOMES
from ..model import Change, Finding, Model, Ranking
from ..snapshot import Snapshot, read_text
from . import advice, fairshare, parameters, syntax, texts
from .formula import Formula
from .jobs import Jobs
from .policy import Policy

_SET = "--set"


def find_config() -> str | None:
    homes = filter(None, (os.environ.get("MAUIHOMEDIR"), *MAUI_HOMES))
    return next(filter(os.path.isfile, (os.path.join(home, "maui.cfg") for home in homes)), None)


def read_policy(path: str, load: Callable[[str], str | None]) -> Policy:
    lines, findings = syntax.read(path, load)
    policy = Policy(lines)
    policy.findings += [*findings, *advice.unknown_names(lines)]
    if not lines and not findings:
        policy.findings.append(Finding("it sets nothing, so Maui's defaults apply", "check that it is whole", path))
    return policy


def config_files(path: str) -> dict[str, object]:
    """A maui.cfg and what it includes, as a snapshot holds them."""
    files = {path: read_text(path)}
    if "\0" in files[path]:
        raise JobwardenError(f"{path}:1: this is not plain text, and Maui would not read it; save it as UTF-8")

    def load(name: str) -> str | None:
        if name not in files and os.path.isfile(name):
            files[name] = read_text(name)
        return files.get(name)

    syntax.read(path, load)
    return {"maui_cfg_path": path, "maui_cfg": files.pop(path), "maui_cfg_includes": files}


def policy_of(snapshot: Snapshot) -> Policy:
    path = snapshot.top.text("maui_cfg_path", "maui.cfg")
    return read_policy(path, {**snapshot.top.texts("maui_cfg_includes"), path: snapshot.top.text("maui_cfg")}.get)


def statistics_files(snapshot: Snapshot, directory: str, must_exist: bool) -> dict[str, object]:
    """The newest FS.* files, as a snapshot holds them: enough for any FSDEPTH that a what-if may try."""
    now = snapshot.top.epoch("now")
    try:
        names = os.listdir(directory)
    except OSError as error:
        policy = policy_of(snapshot)
        if policy.fairshare and (must_exist or not isinstance(error, FileNotFoundError)):
            raise JobwardenError(
                f"{directory} cannot be read ({error.strerror}), and {policy.origins['FSPOLICY'].place} turns "
                "fairshare on. Name the directory of the FS.* files with --stats-dir."
            ) from None
        names = []
    starts = [int(name[3:]) for name in names if name.startswith("FS.") and name[3:].isascii() and name[3:].isdigit()]
    newest = [f"FS.{start}" for start in sorted(start for start in starts if start <= now)[-parameters.MAX_DEPTH :]]
    wanted = {*newest, *fairshare.windows(policy_of(snapshot), now)}.intersection(names)
    files = {name: read_text(os.path.join(directory, name)) for name in sorted(wanted)}
    return {"fairshare_directory": directory, "fairshare_files": files}


class Maui(Model):
    name = "maui"
    title = "Maui"
    decimals = 1
    held_still = "fairshare usage and bypass counts"

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        self.jobs = Jobs(snapshot)
        self._adopt(policy_of(snapshot))

    def _adopt(self, policy: Policy) -> None:
        self.policy = policy
        self.usage = fairshare.Usage(policy, self.now, self.snapshot.top.texts("fairshare_files").get)

    def settings(self) -> Mapping[str, object]:
        policy = self.policy
        others = {name: policy.values[name] for name in (*parameters.SWITCHES, "FSINTERVAL", "FSDEPTH", "FSDECAY")}
        kind = policy.fairshare + "%" * policy.percent_based if policy.fairshare else "[NONE]"
        return {**texts.shown_settings(policy), "FSPOLICY": kind, **others}

    def listing(self) -> str:
        return texts.listing(self.policy)

    def findings(self, ranking: Ranking) -> list[Finding]:
        directory = self.snapshot.top.text("fairshare_directory", "")
        found = [*self.policy.findings, *advice.without_effect(self.policy)]
        if self.policy.fairshare and self.usage.total <= 0:
            message = f"fairshare adds nothing: no FS.* file in {directory or 'the snapshot'} has usage for its windows"
            found.append(self.policy.origins["FSPOLICY"].finding(message, "check the directory and FSINTERVAL"))
        for stem, cause in self.snapshot.top.texts("unknown").items():
            if (line := self.policy.origins.get(f"{stem}WEIGHT")) and self.policy.values[f"{stem}WEIGHT"]:
                message = f"{stem}WEIGHT counts for less here than in Maui, because {cause}"
                found.append(line.finding(message, "for exact numbers, put the values in a snapshot"))
        found.sort(key=lambda finding: (finding.file, finding.line))
        return found + [each._replace(file=os.path.join(directory, each.file)) for each in self.usage.findings]

    def formula(self, later: float = 0) -> Formula:
        class_weights = self.snapshot.top.numbers("forced_group_class_weight")
        return Formula(self.policy, self.jobs, self.usage, class_weights, self.now + int(later))

    def predict(self, later: float | None = None) -> Ranking:
        return self.formula(later or 0).ranking()

    def changed(self, change: Change) -> Maui:
        policy = policy_of(self.snapshot.having(**config_files(change.config)) if change.config else self.snapshot)
        for name, value in change.settings.items():
            _set(policy, name, value)
        other = copy.copy(self)
        other._adopt(policy)
        return other

    def narrowed(self, rows: Sequence[int]) -> Maui:
        other = copy.copy(self)
        other.jobs = Jobs(self.snapshot.only(rows))
        return other


def _set(policy: Policy, name: str, value: str) -> None:
    """Apply one setting over whatever the file says. What Maui would misread is refused, not imitated."""
    stem, bracket, key = name.partition("]")
    text = f"{stem}] {key.strip(' .')}={value}" if key else f"{name} {value}"  # USERCFG[bob].PRIORITY
    line = next(syntax.split(_SET, text.strip()))[0]._replace(number=0)
    if not line.words or line.name not in {*parameters.PLAIN_NAMES, *parameters.CREDENTIAL_NAMES} - {"STATDIR"}:
        right = advice.meant(stem.partition("[")[0])
        raise UsageError(f"Maui has no priority parameter {name}" + (f"; write {right}" if right else ""))
    known = len(policy.findings)
    if line.name == "FSPOLICY":
        policy.percent_based = False
    policy.apply([line])
    if misread := policy.findings[known:]:
        raise UsageError(f"{name}={value}: {misread[0].message}; {misread[0].fix}")
    if bracket and line not in policy.origins.values():
        raise UsageError(f"{name}={value} sets nothing that bears on priority; write it like USERCFG[bob].PRIORITY=100")
