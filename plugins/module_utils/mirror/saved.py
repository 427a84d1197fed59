# SPDX-License-Identifier: GPL-3.0-or-later
"""The last picture that a watcher reported, kept in a file so that the next one can catch up."""

from __future__ import annotations

import fcntl
import json
import os
from typing import Any

from ..errors import JobwardenError, UsageError
from ..node import storage
from ..schedulers.base import State
from ..schedulers.queue_state import Condition, Entry, Kind, Picture, Placement, Policy, Queue, Row, Wait

FORMAT = "jobwarden watch"
VERSION = 2


class SavedPicture:
    """One watcher at a time: two would each report half of the events."""

    def __init__(self, path: str, scheduler: str) -> None:
        self.path, self.scheduler = os.path.realpath(os.path.expanduser(path)), scheduler
        storage.check_destination(self.path)
        if os.path.exists(self.path) and not os.path.isfile(self.path):
            raise UsageError(f"{path} is not a regular file; name one for the watcher's state")
        try:
            self._lock = os.open(f"{self.path}.lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        except OSError as error:
            raise JobwardenError(f"{self.path}.lock cannot be opened: {error.strerror}") from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            self.close()
            raise JobwardenError(f"another watcher is using {path}; give each a state file of its own") from None

    def close(self) -> None:
        os.close(self._lock)

    def load(self) -> Picture | None:
        advice = "Name another file, or remove it to start from the queue as it is now."
        try:
            with open(self.path, encoding="utf-8") as file:
                text = file.read()
            if not text:  # as mktemp leaves it
                return None
            document = json.loads(text)
            if document["format"] != FORMAT:
                raise KeyError("format")
            if document["version"] not in (1, VERSION):
                raise JobwardenError(f"{self.path} has version {document['version']}, and we read {VERSION}. {advice}")
            if document["scheduler"] != self.scheduler:
                raise JobwardenError(f"{self.path} mirrors {document['scheduler']}, not {self.scheduler}. {advice}")
            return _decode(document)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise JobwardenError(f"{self.path} cannot be read: {error.strerror}") from None
        except (ValueError, LookupError, TypeError):
            raise JobwardenError(f"{self.path} is damaged, or is not a watcher's state. {advice}") from None

    def save(self, picture: Picture) -> None:
        """Each record is the list of its fields, so a change to a record is a new VERSION."""
        tables = {name: list(table.values()) for name, table in picture._asdict().items()}
        document = {"format": FORMAT, "version": VERSION, "scheduler": self.scheduler, **tables}
        storage.write_atomically(self.path, json.dumps(document, default=_plain, separators=(",", ":")) + "\n")


def _plain(value: Any) -> Any:
    return [value.start, value.stop, value.step] if isinstance(value, range) else value.value


def _add_raw_ids(document: Any) -> None:
    """Version 1 kept a Slurm run's raw id in `run`, unless it was that of the whole array."""
    for fields in [*document["runs"], *(fields for _, fields in document["finished"])]:
        placement = Placement(*fields)
        raw_id = placement.run
        if document["scheduler"] == "slurm" and placement.run == placement.id:
            raw_id = placement.job.partition("+")[0]
        fields.append(raw_id)


def _decode(document: Any) -> Picture:
    if document["version"] == 1:
        _add_raw_ids(document)
    finished = [(_entry(entry), _placement(placement)) for entry, placement in document["finished"]]
    return Picture(
        {entry.id: entry for entry in map(_entry, document["jobs"])},
        {placement.id: placement for placement in map(_placement, document["runs"])},
        {queue.name: queue for queue in map(_queue, document["queues"])},
        {policy.key: policy for policy in map(_policy, document["policies"])},
        {placement.id: Row(entry, placement) for entry, placement in finished},
    )


def _entry(fields: Any) -> Entry:
    entry = Entry(*fields)
    waiting: Any = entry.waiting
    waits = (Wait(State(state), reason, tuple(range(*span) for span in spans)) for state, reason, spans in waiting)
    return entry._replace(request=tuple(entry.request), waiting=tuple(waits))


def _placement(fields: Any) -> Placement:
    placement = Placement(*fields)
    hosts = None if placement.hosts is None else tuple(placement.hosts)
    return placement._replace(state=State(placement.state), hosts=hosts)


def _queue(fields: Any) -> Queue:
    queue = Queue(*fields)
    return queue._replace(conditions=tuple(map(Condition, queue.conditions)))


def _policy(fields: Any) -> Policy:
    policy = Policy(*fields)
    return policy._replace(kind=Kind(policy.kind), members=tuple(policy.members))
