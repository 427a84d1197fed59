# SPDX-License-Identifier: GPL-3.0-or-later
"""Everything that a model needs, as one JSON document. Live reports go through it too, so saved ones agree."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from ..errors import JobwardenError
from ..node import storage, typed_json

VERSION = 1

_REQUIRED: Any = object()
_LIMIT = 2**63
_LAST_EPOCH = 10**11
_KINDS: dict[str, set[type]] = {
    "text": {str},
    "a number": {int, float},
    "true or false": {bool},
    "an object": {dict},
    "a list": {list},
}


def read_text(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except OSError as error:
        raise JobwardenError(f"{path} cannot be read: {error.strerror}") from None


class Records:
    """A list of JSON objects, read and checked one field at a time. A null counts as a missing field."""

    def __init__(self, rows: Sequence[Any], place: Callable[[int], str]) -> None:
        self.rows = rows
        self.place = place  # names a row in an error
        if not set(map(type, rows)) <= {dict}:
            row = next(row for row, found in enumerate(rows) if type(found) is not dict)
            raise JobwardenError(f"{place(row)} must be a JSON object")

    def column(self, key: str, kind: str, default: Any = _REQUIRED) -> list[Any]:
        values = [row.get(key) for row in self.rows]
        found = set(map(type, values))
        allowed = _KINDS[kind] if default is _REQUIRED else {*_KINDS[kind], type(None)}
        if not found <= allowed:
            self.refuse(key, kind, next(row for row, value in enumerate(values) if type(value) not in allowed))
        if default is not None and type(None) in found:
            return [default if value is None else value for value in values]
        return values

    def texts(self, key: str, default: Any = _REQUIRED) -> list[str]:
        return self.column(key, "text", default)

    def numbers(self, key: str, default: Any = _REQUIRED, low: float = -_LIMIT) -> list[float]:
        values = self.column(key, "a number", default)
        wrong = {value for value in set(values) if value is not None and not low <= value < _LIMIT}
        if wrong:
            kind = "a number of ordinary size" if low == -_LIMIT else f"a number from {low} up"
            self.refuse(key, kind, next(row for row, value in enumerate(values) if value in wrong))
        return values

    def epochs(self, key: str, default: Any = _REQUIRED) -> list[float]:
        values = self.numbers(key, default)
        if (latest := max(filter(None, values), default=0)) > _LAST_EPOCH:
            self.refuse(key, "seconds since 1970, not milliseconds", values.index(latest))
        return values

    def objects(self, key: str) -> Records:
        return Records(self.column(key, "an object", {}), lambda row: f"{self.place(row)}, {key}")

    def refuse(self, key: str, kind: str, row: int) -> NoReturn:
        value = self.rows[row].get(key)
        state = "missing" if value is None else json.dumps(value)[:60]
        raise JobwardenError(f'{self.place(row)}: "{key}" is {state}; it must be {kind}')


class Fields:
    """One JSON object, read and checked."""

    def __init__(self, values: Any, place: str) -> None:
        self.place = place
        self._record = Records([values], lambda _: place)
        self.names = list(values)

    def text(self, key: str, default: Any = _REQUIRED) -> str:
        return self._record.texts(key, default)[0]

    def number(self, key: str, default: Any = _REQUIRED, low: float = -_LIMIT) -> float:
        return self._record.numbers(key, default, low)[0]

    def epoch(self, key: str) -> float:
        return self._record.epochs(key)[0]

    def fields(self, key: str, default: Any = _REQUIRED) -> Fields:
        return Fields(self._record.column(key, "an object", default)[0], f"{self.place}: {key}")

    def texts(self, key: str) -> dict[str, str]:
        found = self.fields(key, {})
        return {name: found.text(name) for name in found.names}

    def numbers(self, key: str) -> dict[str, float]:
        found = self.fields(key, {})
        return {name: found.number(name) for name in found.names}

    def records(self, key: str, default: Any = _REQUIRED) -> Records:
        (rows,) = self._record.column(key, "a list", default)

        def place(row: int) -> str:
            label = isinstance(rows[row], dict) and (rows[row].get("id") or rows[row].get("name"))
            return f"{self.place}: entry {row + 1} of {key}" + (f" ({label})" if label else "")

        return Records(rows, place)


class Snapshot:
    def __init__(self, document: Mapping[str, Any], source: str) -> None:
        self.document = document
        self.source = source
        self.top = Fields(document, source)
        version = self.top.number("version", VERSION)
        if version != VERSION:
            raise JobwardenError(
                f"{source} is a version {version} snapshot, and this jobwarden reads version {VERSION}"
            )
        self.model = self.top.text("model", "maui")

    @classmethod
    def load(cls, path: str) -> Snapshot:
        try:
            return cls(typed_json.loads(read_text(path), path), path)
        except json.JSONDecodeError as error:
            raise JobwardenError(
                f"{path}:{error.lineno}: this is not JSON: {error.msg}, column {error.colno}"
            ) from None
        except (RecursionError, ValueError):
            raise JobwardenError(f"{path} is not a snapshot: it nests too deep or holds an endless number") from None

    def save(self, path: str) -> None:
        # It names everyone's jobs, which the scheduler may keep from other users.
        storage.save(path, json.dumps({"version": VERSION, "model": self.model, **self.document}) + "\n", 0o600)

    def jobs(self) -> Records:
        return self.top.records("jobs")

    def ineligible(self) -> Records:
        return self.top.records("ineligible", [])

    def having(self, **fields: object) -> Snapshot:
        return Snapshot({**self.document, **fields}, self.source)

    def only(self, rows: Sequence[int]) -> Snapshot:
        return self.having(jobs=[self.document["jobs"][row] for row in rows], ineligible=[])
