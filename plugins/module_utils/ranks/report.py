# SPDX-License-Identifier: GPL-3.0-or-later
"""A list of ranks for a person, and as colon-separated lines for a script."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..hostlist import fold
from ..leftovers.report import paragraphs, problem_lines
from ..text import printable, shorten, size, span, table

_STATES = {"R": "running", "S": "sleeping", "D": "blocked", "T": "stopped", "t": "stopped", "Z": "zombie"}
_NUMBERS = ("RANK", "LOCAL", "PID", "CPU%", "TIME", "MEMORY", "SLOTS", "IN USE", "RANKS")

Row = Mapping[str, Any]


def lines(result: Mapping[str, Any]) -> list[str]:
    sections = []
    if result["nodes"]:
        cells = [
            [_or_dash(node[key]) for key in ("host", "state", "slots", "in_use", "ranks")] for node in result["nodes"]
        ]
        sections.append(table(("NODE", "STATE", "SLOTS", "IN USE", "RANKS"), cells, _NUMBERS))
    if result["jobs"]:
        cells = [
            [j["job"], j["owner"], shorten(j["name"], 30), j["state"], j["ranks"], fold(j["hosts"])]
            for j in result["jobs"]
        ]
        sections.append(table(("JOB", "OWNER", "NAME", "STATE", "RANKS", "HOSTS"), cells, _NUMBERS))
    header = ("RANK", "LOCAL", "HOST", "PID", "STATE", "CPU%", "TIME", "MEMORY", "PROGRAM", "TROUBLE")
    for space, members in _by_namespace(result):
        missing = [f"Missing ranks: {_numbers(space['missing'])}"] if space["missing"] else []
        sections.append([printable(_heading(space)), *table(header, map(_cells, members), _NUMBERS), *missing])
    return paragraphs([*sections, [*result["notes"], *problem_lines(result["problems"]), result["summary"]]])


def _by_namespace(result: Mapping[str, Any]) -> Iterator[tuple[Row, Sequence[Row]]]:
    """Ranks are listed in the order of their namespaces, whose names need not be unique."""
    daemons: dict[tuple[str, str], list[Row]] = {}
    for row in result["daemons"]:
        daemons.setdefault((row["job"], row["namespace"]), []).append(row)
    first = 0
    for space in result["namespaces"]:
        yield (
            space,
            [*daemons.pop((space["job"], space["namespace"]), ()), *result["ranks"][first : first + space["ranks"]]],
        )
        first += space["ranks"]


def _heading(space: Row) -> str:
    job = f"{space['scheduler']} job {space['job']}" if space["job"] else "no job"
    launcher = ", launcher {host}:{pid}".format_map(space["launcher"]) if space["launcher"] else ""
    return f"Namespace {space['namespace']} ({space['mpi']}): {job}, {space['user']}{launcher}"


def _cells(row: Row) -> Sequence[object]:
    rank = _or_dash(row["rank"]) if "trouble" in row else "daemon"
    cpu = "-" if row["cpu_percent"] is None else f"{row['cpu_percent']:.0f}"
    usage = cpu, span(row["cpu_seconds"]), size(row["memory_bytes"])
    state = _STATES.get(row["state"], row["state"])
    return (
        rank,
        _or_dash(row["local_rank"]),
        row["host"],
        row["pid"],
        state,
        *usage,
        row["program"],
        row.get("trouble") or "",
    )


def _or_dash(value: object) -> object:
    return "-" if value is None else value


def _numbers(ranks: Sequence[int]) -> str:
    return shorten(fold(map(str, ranks)).strip("[]"), 200)


def parseable(result: Mapping[str, Any]) -> Iterator[str]:
    """Each line is names and values by turns. A colon in a value is written \\x3a, so fields never shift."""
    for node in result["nodes"]:
        yield _line(node=node["host"], state=node["state"], slots=node["slots"], in_use=node["in_use"])
    for space, members in _by_namespace(result):
        launcher = space["launcher"] or {}
        yield _line(mpirun=launcher.get("pid"), num_nodes=len(space["hosts"]), num_jobs=1, node=launcher.get("host"))
        state = next((job["state"] for job in result["jobs"] if job["job"] == space["job"]), None)
        yield _line(
            jobid=space["job"], state=state, slots=space["size"], num_procs=space["ranks"], namespace=space["namespace"]
        )
        for row in members:
            yield _line(
                **{"process" if "trouble" in row else "daemon": row["program"]},
                rank=row["rank"],
                pid=row["pid"],
                node=row["host"],
                state=_STATES.get(row["state"], row["state"]),
                local_rank=row["local_rank"],
                cpu=row["cpu_percent"],
                memory=row["memory_bytes"],
                trouble=row.get("trouble"),
            )
        yield from (_line(missing=rank) for rank in space["missing"])


def _line(**fields: object) -> str:
    values = ("" if value is None else printable(str(value)).replace(":", r"\x3a") for value in fields.values())
    return ":".join(f"{name.replace('_', ' ')}:{value}" for name, value in zip(fields, values))
