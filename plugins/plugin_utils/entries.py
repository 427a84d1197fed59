# SPDX-License-Identifier: GPL-3.0-or-later
"""Which of an inventory's entries mean a machine, by name, alias or address."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable, Sequence

from ..module_utils.hostlist import Names, same_host, short


class Entries:
    """`address` gives where an entry is reached, and is asked only once a name has not been enough."""

    def __init__(
        self,
        names: Collection[str],
        nodes: Collection[str],
        address: Callable[[str], str],
        has_own_port: Callable[[str], bool],
    ) -> None:
        self._all, self._nodes = names, set(nodes)
        self._names = Names(names)
        self._address, self._has_own_port = address, has_own_port

    def to_reach(self, spelling: str) -> list[str]:
        """The entries to connect by; more than one is in doubt.

        Compute nodes win, because a node's management port or guest often has its short name or its address.
        """
        for find in self._by_name, self._by_address:
            if nodes := [name for name in find(spelling) if name in self._nodes]:
                return nodes
        if named := self._names.matches(spelling):
            return named
        aliases = [name for name in self._by_address(spelling) if not self._has_own_port(name)]
        return aliases if len(aliases) == 1 else []

    def is_named(self, spelling: str) -> bool:
        """Whether an entry has this name, short or full."""
        return bool(self._names.spellings(spelling))

    def names_of(self, spellings: Sequence[str]) -> list[str]:
        """A machine's spellings, with the names and addresses of the entries by which it is reached.

        If none of them is a full name, the machine is taken to be in the domain of the other nodes.
        """
        chosen = [entry for spelling in spellings for entry in self.to_reach(spelling)]
        known = list(dict.fromkeys([*spellings, *chosen, *map(self._address, chosen)]))
        if any(map(_domain, known)):
            return known
        return [*known, *(f"{name}.{domain}" for name in known for domain in self._domains)]

    @functools.cached_property
    def _domains(self) -> list[str]:
        return sorted({_domain(name) for name in self._nodes} - {""})

    def that_mean(self, known: Sequence[str]) -> list[str]:
        """Every entry, in any group, that means the machine which goes by all of these names."""
        found = []
        for spelling in known:
            found += [name for name in self._by_name(spelling) if not _is_another_host(name, known)]
            found += [name for name in self._by_address(spelling) if not _is_another_host(self._address(name), known)]
        return list(dict.fromkeys(found))

    def _by_name(self, spelling: str) -> Iterable[str]:
        return self._names.spellings(spelling)

    def _by_address(self, spelling: str) -> Iterable[str]:
        addresses, entries = self._addresses
        for address in addresses.spellings(spelling):
            yield from entries[address]

    @functools.cached_property
    def _addresses(self) -> tuple[Names, dict[str, list[str]]]:
        entries: dict[str, list[str]] = {}
        for name in self._all:
            entries.setdefault(self._address(name), []).append(name)
        return Names(entries), entries


def _domain(name: str) -> str:
    return name[len(short(name)) + 1 :]


def _is_another_host(name: str, known: Sequence[str]) -> bool:
    """node3.ipmi.example.org fits node3, but not once we know that node3 is node3.example.org."""
    return name not in known and any(short(each) == short(name) and not same_host(each, name) for each in known)
