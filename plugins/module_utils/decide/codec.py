# SPDX-License-Identifier: GPL-3.0-or-later
"""The one way in which records cross the wire: as JSON, with their fields by name.

A record that many others share, as ranks share their evidence, is written once and referred to by its number.
"""

from __future__ import annotations

import enum
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)

_CLASSES: dict[str, Any] = {}
_SCALARS = {str, int, float, bool, type(None)}


def crosses_the_wire(record_class: Class) -> Class:
    """Mark a named tuple or an enum. No other class can be made from a reply."""
    _CLASSES[record_class.__name__] = record_class
    return record_class


def encode(value: object) -> dict[str, Any]:
    """Turn records, and collections of them, into what JSON can hold."""
    records: list[tuple[str, Any]] = []
    numbers: dict[int, int] = {}

    def plain(item: Any) -> Any:
        if type(item) in _SCALARS:
            return item
        if type(item).__name__ in _CLASSES:
            if id(item) not in numbers:
                records.append((type(item).__name__, content(item)))
                numbers[id(item)] = len(records) - 1
            return {"record": numbers[id(item)]}
        if isinstance(item, dict):
            return {"pairs": [[plain(key), plain(each)] for key, each in item.items()]}
        if isinstance(item, (set, frozenset)):
            return {"set": [plain(each) for each in item]}
        return [plain(each) for each in item]

    def content(record: Any) -> Any:
        if isinstance(record, enum.Enum):
            return record.value
        defaults = record._field_defaults
        fields = zip(record._fields, record)
        return {name: plain(field) for name, field in fields if name not in defaults or defaults[name] != field}

    return {"value": plain(value), "records": records}


def decode(data: dict[str, Any]) -> Any:
    """The reverse of `encode`. Lists come back as tuples."""
    records: list[Any] = []

    def restore(item: Any) -> Any:
        if type(item) in _SCALARS:
            return item
        if not isinstance(item, dict):
            return tuple(map(restore, item))
        if "record" in item:
            return records[item["record"]]
        if "set" in item:
            return frozenset(map(restore, item["set"]))
        return {restore(key): restore(each) for key, each in item["pairs"]}

    for class_name, content in data["records"]:
        if isinstance(content, dict):
            records.append(_CLASSES[class_name](**{name: restore(field) for name, field in content.items()}))
        else:
            records.append(_CLASSES[class_name](content))
    return restore(data["value"])
