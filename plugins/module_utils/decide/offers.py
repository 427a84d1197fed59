# SPDX-License-Identifier: GPL-3.0-or-later
"""Claims, and how a link carries them from the process that holds it to those that bear it."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .runs import Run


class Claim(NamedTuple):
    run: Run
    why: str
    firm: bool  # it rests on more than variables, which anything may inherit

    @classmethod
    def decode(cls, data: Sequence[Any]) -> Claim:
        return cls(Run(*map(str, data[0])), str(data[1]), bool(data[2]))


class Offer(NamedTuple):
    """What a link's holder passes on. Ports are used again, so it reaches only what started in its own time."""

    claims: tuple[Claim, ...] = ()
    shelter: str = ""
    since: float = 0
    until: float = math.inf

    @property
    def runs(self) -> set[Run]:
        return {claim.run for claim in self.claims}

    @property
    def is_timeless(self) -> bool:
        return (self.since, self.until) == (0, math.inf)


Links = dict[str, tuple[Offer, ...]]


def decode(data: Mapping[str, Sequence[Sequence[Any]]]) -> Links:
    return {
        link: tuple(Offer(tuple(map(Claim.decode, o[0])), str(o[1]), float(o[2]), float(o[3])) for o in offers)
        for link, offers in data.items()
    }


def add(links: Links, link: str, new: Offer) -> bool:
    """Returns whether it said anything new. Offers of different jobs stay apart, each with its own time."""
    before = links.get(link, ())
    rest = []
    for old in before:
        if (old.runs, old.shelter) == (new.runs, new.shelter):
            claims = strongest(old.claims + new.claims)
            new = Offer(claims, old.shelter, min(old.since, new.since), max(old.until, new.until))
        else:
            rest.append(old)
    if new not in before:
        links[link] = (*rest, new)
    return new not in before


def add_all(links: Links, more: Links) -> None:
    for link, offers in more.items():
        for offer in offers:
            add(links, link, offer)


def claimed_by(links: Links, runs: Container[Run]) -> set[str]:
    return {link for link, offers in links.items() if any(c.run in runs for offer in offers for c in offer.claims)}


def strongest(claims: Iterable[Claim]) -> tuple[Claim, ...]:
    """For each job the first firm claim, or else the first."""
    best: dict[Run, Claim] = {}
    for claim in claims:
        if claim.run not in best or claim.firm > best[claim.run].firm:
            best[claim.run] = claim
    return tuple(best.values())
