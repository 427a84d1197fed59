# SPDX-License-Identifier: GPL-3.0-or-later
"""Submitting once. A key's record is on disk before the scheduler is asked, and its lock is held throughout."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import stat
import time
from collections.abc import Iterator

from ..errors import JobwardenError, UsageError
from ..node import storage
from ..schedulers.description import Description
from .receipts import Receipt

VERSION = 1
_KEPT_FOR = 10 * 365 * 86400


class Key:
    """One user's key on one scheduler."""

    def __init__(self, scheduler: str, job: Description) -> None:
        self.text = job.key
        self.directory = storage.state_directory("keys", scheduler)
        self.path = os.path.join(self.directory, f"{_digest(job.key)}.json")
        # Only what says which work is done: the same job may be asked for again with more time or from elsewhere.
        self.work = _digest(json.dumps([job.command, job.processes, job.array and job.array.spans()]))

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        try:
            storage.make_directory(self.directory)
            lock = os.open(self.path.removesuffix("json") + "lock", os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise JobwardenError(f"{self.directory} cannot be written: {error.strerror}") from None
        try:
            os.utime(lock)  # a cleaner must not take it while it is held
            fcntl.lockf(lock, fcntl.LOCK_EX)
            self._keep_from_cleaners()
            yield
        finally:
            os.close(lock)

    def recall(self) -> Receipt | None:
        try:
            with open(self.path) as file:
                record = json.load(file)
            if record["version"] != VERSION:
                raise ValueError(f"it has version {record['version']}")
            receipt, work = Receipt(**record["receipt"]), record["work"]
        except FileNotFoundError:
            return None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise JobwardenError(
                f"the record of the key {self.text!r} cannot be read ({error}), so its job may exist. "
                f"If it does not, remove {self.path}."
            ) from None
        if work != self.work:
            raise UsageError(
                f"the key {self.text!r} was used for another command, array or number of processes, "
                f"in {receipt.run_dir}. Give this job a key of its own."
            )
        return receipt

    def remember(self, receipt: Receipt) -> None:
        record = {"version": VERSION, "key": self.text, "work": self.work, "receipt": receipt._asdict()}
        storage.write_atomically(self.path, json.dumps(record))
        self._keep_from_cleaners()

    def _keep_from_cleaners(self) -> None:
        """systemd-tmpfiles leaves a sticky file in /var/tmp alone, and other cleaners go by its times."""
        until = time.time() + _KEPT_FOR
        with contextlib.suppress(OSError):  # there may be no record yet
            os.chmod(self.path, stat.S_ISVTX | 0o600)
            os.utime(self.path, (until, until))

    def forget(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self.path)


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]
