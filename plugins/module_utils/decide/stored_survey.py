# SPDX-License-Identifier: GPL-3.0-or-later
"""A survey as it is stored, so that another run can finish a cleanup after the job and its links are gone.

Users have files of version 1, in which records are lists and evidence is a sentence. That format stays.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from . import links as link_text
from .evidence import SENTENCES, Evidence, Kind, Protection, RememberedProcess, Step
from .link_evidence import LinkEvidence, Links
from .observation import File
from .rules import Target
from .runs import Run

VERSION = 1
_KINDS = {sentence: kind for kind, sentence in SENTENCES.items()}


class StoredSurvey(NamedTuple):
    scheduler: str
    clusters: Sequence[str]
    selector: str
    number: str
    targets: Sequence[Target]
    hosts: Sequence[str]
    links: Links
    remembered: Mapping[str, Sequence[RememberedProcess]]
    files: Mapping[str, Sequence[File]]
    name: str = ""  # of its file, if the caller stored it; one that anyone else stored has none
    finished: bool = False
    searched: Sequence[str] = ()  # those of `hosts` that were only searched: the job is not known to have run there

    @property
    def uids(self) -> set[int | None]:
        """Everyone that it speaks of."""
        return {
            *(target.uid for target in self.targets),
            *map(link_text.owner, self.links),
            *(entry.uid for entries in self.remembered.values() for entry in entries),
            *(uid for files in self.files.values() for uid, _ in files),
        }

    def encode(self) -> dict[str, Any]:
        """As it is written to disk."""
        return {
            "version": VERSION,
            "scheduler": self.scheduler,
            "clusters": self.clusters,
            "selector": self.selector,
            "number": self.number,
            "targets": [_write_target(target) for target in self.targets],
            "hosts": self.hosts,
            **({"searched": self.searched} if self.searched else {}),
            "links": {link: [_write_link(each) for each in some] for link, some in self.links.items()},
            "known": {host: [_write_process(each) for each in some] for host, some in self.remembered.items()},
            "files": self.files,
        }

    @classmethod
    def decode(cls, data: Mapping[str, Any], author: int, name: str, finished: bool) -> StoredSurvey:
        """What a file says about anyone but its author counts only if root wrote it."""
        if data["version"] != VERSION:
            raise ValueError(f"its format is version {data['version']}")
        survey = cls(
            scheduler=str(data["scheduler"]),
            clusters=list(map(str, data["clusters"])),
            selector=str(data["selector"]),
            number=str(data["number"]),
            targets=[_read_target(*target) for target in data["targets"]],
            hosts=list(map(str, data["hosts"])),
            links={link: tuple(_read_link(*each) for each in some) for link, some in data["links"].items()},
            remembered={host: [_read_process(*each) for each in some] for host, some in data["known"].items()},
            files={host: [(int(uid), str(path)) for uid, path in some] for host, some in data["files"].items()},
            name=name,
            finished=finished,
            searched=tuple(map(str, data.get("searched", ()))),
        )
        if not name:  # another's word on whose a job is, or on which hosts to visit, counts for nothing
            survey = survey._replace(targets=[], hosts=[])
        return survey if author == 0 else survey._only_about(author)

    def _only_about(self, uid: int) -> StoredSurvey:
        return self._replace(
            targets=[target for target in self.targets if target.uid == uid],
            links={link: some for link, some in self.links.items() if link_text.owner(link) == uid},
            remembered={host: _of_user(some, uid) for host, some in self.remembered.items()},
            files={host: [file for file in some if file[0] == uid] for host, some in self.files.items()},
        )


def _of_user(entries: Sequence[RememberedProcess], uid: int) -> list[RememberedProcess]:
    return [entry for entry in entries if entry.uid == uid]


def _write_target(target: Target) -> list[Any]:
    # JSON has no infinity. `deleted` and `latest` mean nothing once the run that stored them is over.
    earliest = max(target.earliest, 0)
    return [target.subject, target.label, target.uid, False, earliest, 0, target.restart or 0, target.inherited]


def _read_target(
    run: Any, label: Any, uid: Any, _deleted: Any, earliest: Any, _latest: Any, restart: Any, inherited: Any
) -> Target:
    return Target(
        subject=_read_run(run),
        label=str(label),
        uid=None if uid is None else int(uid),
        earliest=float(earliest),
        latest=math.inf,
        restart=int(restart),
        inherited=tuple(map(_read_run, inherited)),
    )


def _read_run(fields: Any) -> Run:
    return Run(*map(str, fields))


def _write_evidence(evidence: Evidence) -> list[Any]:
    """The chain is a fourth item, which files of 0.1.0 lack."""
    written = [evidence.subject, SENTENCES[evidence.kind], evidence.firm]
    return [*written, evidence.chain] if evidence.host else written


def _read_evidence(run: Any, sentence: Any, firm: Any, chain: Any = ()) -> Evidence:
    steps = [Step(Kind(kind), str(host), None if pid is None else int(pid)) for kind, host, pid in chain]
    first, *earlier = steps or [Step(_KINDS.get(sentence, Kind.STORED))]
    return Evidence(_read_run(run), first.kind, bool(firm), first.host, first.pid, tuple(earlier))


def _write_link(passed_on: LinkEvidence) -> list[Any]:
    evidence = [_write_evidence(each) for each in passed_on.evidence]
    return [evidence, passed_on.protection.value if passed_on.protection else "", passed_on.since, passed_on.until]


def _read_link(evidence: Any, protection: Any, since: Any, until: Any) -> LinkEvidence:
    read = tuple(_read_evidence(*each) for each in evidence)
    return LinkEvidence(read, Protection(protection) if protection else None, float(since), float(until))


def _write_process(entry: RememberedProcess) -> list[Any]:
    return [entry.pid, entry.start, entry.uid, _write_evidence(entry.evidence), entry.boot_id, entry.until]


def _read_process(pid: Any, start: Any, uid: Any, evidence: Any, boot_id: Any, until: Any) -> RememberedProcess:
    return RememberedProcess(int(pid), int(start), int(uid), _read_evidence(*evidence), str(boot_id), float(until))
