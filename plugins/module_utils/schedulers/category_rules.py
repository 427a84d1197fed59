# SPDX-License-Identifier: GPL-3.0-or-later
"""What makes two jobs different to the scheduler: their requests, and who they belong to only where a policy cares."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from .queue_state import Kind, Policy

_PATTERN_CHARACTERS = frozenset("*?[,!@")


class Category(NamedTuple):
    request: tuple[str, ...]
    access_lists: tuple[str, ...] = ()
    user: str = ""
    project: str = ""

    @property
    def id(self) -> str:
        """The same in every report and every event."""
        return hashlib.sha256(ascii(tuple(self)).encode()).hexdigest()[:10]


def bearing(policy: Policy | None) -> object:
    """All that categories take from a policy. While it stays the same, so do they."""
    if policy is None or not (policy.used or (policy.kind is Kind.QUOTA and (policy.members or policy.per_project))):
        return None
    return frozenset(policy.members), policy.scope, policy.per_project


class Distinctions:
    def __init__(self, policies: Iterable[Policy]) -> None:
        self._lists: dict[str, set[str]] = {}  # by member
        self._projects: set[str] = set()
        self._named: dict[str, set[str]] = {}  # a site may have a quota for each of thousands of users
        self._patterns: list[tuple[str, list[str]]] = []
        self._per_project: set[str] = set()
        for policy in policies:
            if policy.kind is Kind.QUOTA:
                self._add_quota(policy)
            elif policy.used and policy.kind is Kind.PROJECT:
                self._projects.add(policy.name)
            elif policy.used:
                for member in policy.members:
                    self._lists.setdefault(member, set()).add(policy.name)

    def _add_quota(self, quota: Policy) -> None:
        if quota.per_project:
            self._per_project.add(quota.scope)
        for users in quota.members:
            if _PATTERN_CHARACTERS.isdisjoint(users):
                self._named.setdefault(users, set()).add(quota.scope)
            else:
                self._patterns.append((quota.scope, users.split(",")))

    def category(self, request: tuple[str, ...], owner: str, group: str, project: str) -> Category:
        lists = {*self._lists.get(owner, ()), *self._lists.get(f"@{group}", ())}
        scopes = {"", f"project {project}", *request}
        by_user = not scopes.isdisjoint(self._named.get(owner, ())) or any(
            scope in scopes and _selects(patterns, owner, lists) for scope, patterns in self._patterns
        )
        by_project = project in self._projects or not scopes.isdisjoint(self._per_project)
        return Category(request, tuple(sorted(lists)), owner if by_user else "", project if by_project else "")


def _selects(patterns: list[str], owner: str, lists: set[str]) -> bool:
    names = [owner, *(f"@{name}" for name in lists)]
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")] or ["*"]
    unwanted = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    return matches(names, wanted) and not matches(names, unwanted)


def matches(names: Iterable[str], patterns: Iterable[str]) -> bool:
    patterns = list(patterns)
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)
