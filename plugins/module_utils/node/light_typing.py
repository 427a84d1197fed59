# SPDX-License-Identifier: GPL-3.0-or-later
"""What the code that is sent to a node gets when it imports `typing`. The loader in `wire` sees to that.

Importing the real one, which then compiles each field's annotation, would take an eighth of a visit. Nothing on a node
looks at a type, so only NamedTuple has to work. A test compares every record with the one that `typing` makes.
"""

from __future__ import annotations

import collections

TYPE_CHECKING = False
Any = object
Union: object = tuple  # it too can be given several types in brackets


def TypeVar(name: str, bound: object = None) -> type:
    return object


class _MakesNamedTuples(type):
    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, object]) -> type:
        if not bases:  # NamedTuple itself
            return super().__new__(cls, name, bases, body)
        fields = list(body["__annotations__"])  # type: ignore[call-overload]
        record = collections.namedtuple(name, fields, defaults=[body[each] for each in fields if each in body])  # type: ignore[misc]
        for key in body.keys() - fields:
            setattr(record, key, body[key])
        return record


class NamedTuple(metaclass=_MakesNamedTuples):
    """A class that inherits from this becomes a `collections.namedtuple`, with its defaults and methods."""
