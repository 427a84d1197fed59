# SPDX-License-Identifier: GPL-3.0-or-later
"""The job history on the head: an SQLite file in the caller's own state directory, which no other user can write."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..errors import JobwardenError
from . import storage

VERSION = 1
FILE = "job-history.sqlite"
LARGEST = 256 << 20  # bytes, or about a million and a half runs. Past this, the oldest tenth goes.

_COLUMNS = "job, task, started, number, label, uid, hosts, held_until, over_by, has_unnamed_hosts"
# `span` is the number of bits in a run's length in seconds. With it, "which runs were going on at this time?" is a few
# short ranges of an index, however many runs there are.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (cluster, {_COLUMNS}, span, UNIQUE (job, task, started, cluster));
CREATE INDEX IF NOT EXISTS by_time ON runs (uid, span, started);
CREATE INDEX IF NOT EXISTS by_number ON runs (number);
CREATE INDEX IF NOT EXISTS alive ON runs (held_until) WHERE over_by IS NULL;
CREATE TABLE IF NOT EXISTS seen_over (cluster, job, task, time, UNIQUE (job, task, cluster));
PRAGMA user_version = {VERSION};
COMMIT;
"""
_SPANS = 26  # two years
_SLACK = 2


@contextlib.contextmanager
def _opened() -> Iterator[sqlite3.Connection]:
    """One transaction, which a crash leaves whole or undone."""
    path = storage.state_directory(FILE)
    try:
        storage.make_directory(os.path.dirname(path))
        os.close(os.open(path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600))
        with contextlib.closing(sqlite3.connect(path, timeout=10)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version == 0:
                database.executescript(_SCHEMA)
            elif version != VERSION:
                raise JobwardenError(f"{path} is of version {version}, and this jobwarden reads version {VERSION}")
            with database:
                yield database
    except (OSError, sqlite3.Error) as error:
        raise JobwardenError(f"the job history {path} cannot be used: {error}") from None


def record(
    cluster: str, runs: Sequence[Mapping[str, Any]], listed_at: float | None, over: Sequence[tuple[str, str]] = ()
) -> None:
    """Add or update runs.

    With `listed_at`, they are all that were alive at that time, and `over` are the jobs and tasks that had processes
    although they were not.
    """
    rows = [
        {**run, "cluster": cluster, "span": int(max(0, run["held_until"] - run["started"])).bit_length()}
        for run in runs
    ]
    names = ["cluster", *_COLUMNS.split(", "), "span"]
    with _opened() as database:
        database.executemany(f"REPLACE INTO runs VALUES ({', '.join(':' + name for name in names)})", rows)
        if listed_at is not None:
            gone = "UPDATE runs SET over_by = :now WHERE over_by IS NULL AND held_until < :now AND cluster = :cluster"
            database.execute(gone, {"now": listed_at, "cluster": cluster})
            database.execute("DELETE FROM seen_over WHERE time < ?", [listed_at - 86400])
            database.executemany(
                "INSERT OR IGNORE INTO seen_over VALUES (?, ?, ?, ?)", [(cluster, *run, listed_at) for run in over]
            )
        _keep_within_bounds(database)


def _keep_within_bounds(database: sqlite3.Connection) -> None:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    if (pages - free) * size > LARGEST:
        oldest = "SELECT rowid FROM runs ORDER BY rowid LIMIT (SELECT count(*) / 10 + 1 FROM runs)"
        database.execute(f"DELETE FROM runs WHERE rowid IN ({oldest})")


def look_up(cluster: str, times: Sequence[tuple[int, float]], numbers: Sequence[str]) -> dict[str, Any]:
    """The runs that each uid had going at each time, and all runs of these job numbers.

    Also, for those numbers, when a sweep first saw that they had processes and were over.
    """
    if not os.path.exists(storage.state_directory(FILE)):
        return {"runs": [], "seen_over": []}
    select = f"SELECT {_COLUMNS} FROM runs WHERE cluster = :cluster AND "
    at_time = select + "uid = :uid AND span = :span AND started BETWEEN :earliest AND :latest AND held_until >= :until"
    found: set[tuple[Any, ...]] = set()
    seen_over: list[tuple[str, str, float]] = []
    with _opened() as database:
        for uid, time in times:
            for span in range(_SPANS):
                bounds = {"earliest": time - 2**span - _SLACK, "latest": time + _SLACK, "until": time - _SLACK}
                found.update(database.execute(at_time, {"cluster": cluster, "uid": uid, "span": span, **bounds}))
        for number in numbers:
            job = {"cluster": cluster, "job": number}
            found.update(database.execute(select + "(number = :job OR job = :job)", job))
            seen_over += database.execute(
                "SELECT job, task, time FROM seen_over WHERE cluster = :cluster AND job = :job", job
            )
    return {"runs": [dict(zip(_COLUMNS.split(", "), row)) for row in found], "seen_over": seen_over}
