# SPDX-License-Identifier: GPL-3.0-or-later
"""How an ssh connection or an MPI launch carries evidence from the process that opened it to those it started."""

from __future__ import annotations

import math
from collections.abc import Container, Mapping
from typing import NamedTuple

from .codec import crosses_the_wire
from .evidence import Evidence, Protection, strongest
from .subjects import Subject


@crosses_the_wire
class LinkEvidence(NamedTuple):
    """What a link passes on. Ports are used again, so it reaches only processes born from `since` to `until`."""

    evidence: tuple[Evidence, ...] = ()
    protection: Protection | None = None
    since: float = 0
    until: float = math.inf

    @property
    def subjects(self) -> set[Subject]:
        return {each.subject for each in self.evidence}

    @property
    def is_timeless(self) -> bool:
        return self.since == 0 and self.until == math.inf


# By the link's text. What different jobs pass through one link stays apart, each with its own time.
Links = Mapping[str, tuple[LinkEvidence, ...]]


def add(links: dict[str, tuple[LinkEvidence, ...]], link: str, new: LinkEvidence) -> bool:
    """Add to what a link passes on, and return whether that said anything new."""
    before = links.get(link, ())
    others = []
    for old in before:
        if old.subjects == new.subjects and old.protection == new.protection:
            evidence = strongest(old.evidence + new.evidence)
            new = LinkEvidence(evidence, old.protection, min(old.since, new.since), max(old.until, new.until))
        else:
            others.append(old)
    if new in before:
        return False
    links[link] = (*others, new)
    return True


def merged(links: Links, *more: Links) -> Links:
    """All that these say together."""
    result = dict(links)
    for some in more:
        for link, passed_on in some.items():
            for each in passed_on:
                add(result, link, each)
    return result


def belonging_to(links: Links, subjects: Container[Subject]) -> set[str]:
    """The links that carry evidence for any of these subjects."""
    return {
        link
        for link, passed_on in links.items()
        if any(evidence.subject in subjects for each in passed_on for evidence in each.evidence)
    }
