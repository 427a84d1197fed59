# SPDX-License-Identifier: GPL-3.0-or-later
"""All that has been seen of the hosts. An Observation never changes: looking again gives a new one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from . import link_evidence
from .codec import crosses_the_wire
from .evidence import Attribution, RememberedProcess
from .link_evidence import LinkEvidence, Links
from .snapshot import Connection, Identity, Snapshot

# The uid that may remove a file, and its path.
File = tuple[int, str]


@crosses_the_wire
class Observation(NamedTuple):
    snapshots: Mapping[str, Snapshot] = {}
    witnesses: frozenset[str] = frozenset()  # hosts that were only read for evidence, and get no verdicts
    # What stored surveys and earlier looks found:
    links: Mapping[str, tuple[LinkEvidence, ...]] = {}
    remembered: Mapping[str, Sequence[RememberedProcess]] = {}
    files: Mapping[str, frozenset[File]] = {}  # of jobs that are over
    # What was looked up because the snapshots called for it:
    attributions: Mapping[str, Mapping[Identity, Attribution]] = {}
    connections: Mapping[str, Sequence[Connection]] = {}

    @property
    def hosts(self) -> list[str]:
        """Those whose processes get verdicts."""
        return [host for host in self.snapshots if host not in self.witnesses]

    def with_snapshots(self, snapshots: Mapping[str, Snapshot]) -> Observation:
        """With these in place of any earlier ones of the same hosts."""
        return self._replace(snapshots={**self.snapshots, **snapshots})

    def with_links(self, *links: Links) -> Observation:
        """With more that is known about links."""
        return self._replace(links=link_evidence.merged(self.links, *links))

    def with_remembered(self, more: Mapping[str, Sequence[RememberedProcess]]) -> Observation:
        """With more that is known about processes. Of two entries for one process, the later counts."""
        added = {host: list(dict.fromkeys([*self.remembered.get(host, ()), *some])) for host, some in more.items()}
        return self._replace(remembered={**self.remembered, **added})

    def with_files(self, more: Mapping[str, Sequence[File]]) -> Observation:
        """With more files that are to be removed."""
        added = {host: self.files.get(host, frozenset()).union(some) for host, some in more.items()}
        return self._replace(files={**self.files, **added})
