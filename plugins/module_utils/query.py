# SPDX-License-Identifier: GPL-3.0-or-later
"""JMESPath queries over results. The library is loaded only when a query is given."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .errors import JobwardenError, UsageError

# The fields of a process's row, for which exemption rules are written.
NUMBER_FIELDS = ("pid", "start", "uid", "age_seconds", "cpu_seconds", "memory_bytes")
TEXT_FIELDS = (
    *("host", "kind", "job", "launch", "user", "command", "state", "wait_channel"),
    *("verdict", "why", "chain", "result"),
)
ROW_FIELDS = (*TEXT_FIELDS, *NUMBER_FIELDS, "gpus", "evidence", "signals")
# Below these parts of an expression, only the first child looks at the row itself.
_STEPS_IN = ("subexpression", "index_expression", "pipe", "projection", "filter_projection", "value_projection")


def compile_query(expression: str) -> Callable[[Any], Any]:
    try:
        import jmespath
    except ImportError:
        raise JobwardenError("a JMESPath query needs the jmespath package on this host") from None

    def guarded(step: Callable[[Any], Any], argument: Any) -> Any:
        try:
            return step(argument)
        except (jmespath.exceptions.JMESPathError, TypeError, ValueError, RecursionError) as error:
            cause = str(error).splitlines()[0].rstrip(":")
            raise UsageError(f"the JMESPath query {expression!r} is wrong: {cause}") from None

    search = guarded(jmespath.compile, expression).search
    return lambda data: guarded(search, data)


def compile_rule(expression: str) -> Callable[[Any], Any]:
    """An exemption rule. To JMESPath, `user == "bob"` and `usr == 'bob'` are merely false, and would exempt nothing."""
    rule = compile_query(expression)
    import jmespath

    for slip in _slips(jmespath.compile(expression).parsed):
        raise UsageError(f"the exemption rule {expression!r} is wrong: {slip}")
    return rule


def _slips(part: Any) -> Iterator[str]:
    kind, children = part["type"], part["children"]
    if kind == "field" and part["value"] not in (*ROW_FIELDS, "null"):
        name = part["value"]
        yield f"a process has no field {name}. Text goes in single quotes: '{name}'. Fields: {', '.join(ROW_FIELDS)}"
    elif kind == "comparator":
        fields = [child["value"] for child in children if child["type"] == "field"]
        values = [child["value"] for child in children if child["type"] == "literal"]
        for field, value in zip(fields, values):
            if field in NUMBER_FIELDS and isinstance(value, str):
                yield f"{field} is a number, which goes in backticks: `{value}`"
            elif field in TEXT_FIELDS and isinstance(value, (int, float)):
                yield f"{field} is text, which goes in single quotes: '{value}'"
    if kind != "expref":
        for child in children[:1] if kind in _STEPS_IN else children:
            yield from _slips(child)


def apply(query: Callable[[Any], Any], result: Mapping[str, Any]) -> Any:
    """Some queries fail only on their data. By then the work is done, and that must not be lost."""
    try:
        return query(result)
    except UsageError as error:
        if not result.get("changed"):
            raise
        raise JobwardenError(f"{error}. The work was done: {result.get('msg')}") from None
