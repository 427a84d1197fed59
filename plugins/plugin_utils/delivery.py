# SPDX-License-Identifier: GPL-3.0-or-later
"""Hand a task's result to the person who ran it: as a file, as a table, or through a query."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean
from ansible.utils.display import Display

from ..module_utils.errors import JobwardenError
from ..module_utils.module_front import outcome
from ..module_utils.node import storage
from ..module_utils.query import apply, compile_query

OPTIONS: dict[str, dict[str, Any]] = {"report": {"type": "path"}, "print_table": {"type": "bool", "default": False}}
QUERY_OPTION: dict[str, dict[str, Any]] = {"query": {"type": "str"}}

Result = Mapping[str, Any]


def deliver(
    options: Mapping[str, Any], work: Callable[[], Result], lines: Callable[[Result], Iterable[str]], quiet: bool
) -> dict[str, Any]:
    """Do the work and honour `report`, `print_table` and `query`. A wrong one stops us before the work."""
    report = options.get("report")

    def checked_work() -> Result:
        query = compile_query(options["query"]) if options.get("query") else None
        if report:
            storage.check_destination(report)
        result = work()
        # Results of our own have a version. Any other is a bare failure, and Ansible shows its message.
        if "version" in result and boolean(options.get("print_table") or False) and not quiet:
            Display().display("\n".join(lines(result)))
        return {**result, "query_result": apply(query, result)} if query and "version" in result else result

    result = outcome(checked_work)
    if report:
        saved = {key: value for key, value in result.items() if not key.startswith(("_ansible", "invocation"))}
        try:
            storage.save(report, json.dumps(saved, indent=2, default=str) + "\n")
        except JobwardenError as error:
            result.update(failed=True, msg=result["msg"] if result.get("failed") else str(error))
    return result
