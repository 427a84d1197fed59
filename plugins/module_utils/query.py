# SPDX-License-Identifier: GPL-3.0-or-later
"""JMESPath queries over results. The library is loaded only when a query is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .errors import JobwardenError, UsageError


def compile_query(expression: str) -> Callable[[Any], Any]:
    try:
        import jmespath
    except ImportError:
        raise JobwardenError("a JMESPath query needs the jmespath package on this host") from None

    def guarded(step: Callable[[Any], Any], argument: Any) -> Any:
        try:
            return step(argument)
        except (jmespath.exceptions.JMESPathError, TypeError) as error:
            cause = str(error).splitlines()[0].rstrip(":")
            raise UsageError(f"the JMESPath query {expression!r} is wrong: {cause}") from None

    search = guarded(jmespath.compile, expression).search
    return lambda data: guarded(search, data)


def apply(query: Callable[[Any], Any], result: Mapping[str, Any]) -> Any:
    """Some queries fail only on their data. By then the work is done, and that must not be lost."""
    try:
        return query(result)
    except UsageError as error:
        if not result.get("changed"):
            raise
        raise JobwardenError(f"{error}. The work was done: {result.get('msg')}") from None
