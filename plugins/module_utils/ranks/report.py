# SPDX-License-Identifier: GPL-3.0-or-later
"""A list of ranks for a person, and as colon-separated lines for a script."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..hostlist import fold
from ..leftovers.report import paragraphs, problem_lines
from ..text import printable, shorten, size, span, spans, table
from . import stacks

_STATES = {"R": "running", "S": "sleeping", "D": "blocked", "T": "stopped", "t": "stopped", "Z": "zombie"}
_RIGHT_ALIGNED = ("RANK", "LOCAL", "PID", "CPU%", "TIME", "MEMORY", "SLOTS", "IN USE", "RANKS")
_PROCESS_HEADER = ("RANK", "LOCAL", "HOST", "PID", "STATE", "CPU%", "TIME", "MEMORY", "PROGRAM", "TROUBLE")

Row = Mapping[str, Any]


class _Launch(NamedTuple):
    """The rows of a result that belong to one namespace."""

    namespace: Row
    daemons: Sequence[Row]
    ranks: Sequence[Row]


def lines(result: Mapping[str, Any]) -> list[str]:
    """The nodes, the jobs, a table for each launch, and the summary."""
    sections = []
    if result["nodes"]:
        sections.append(_node_table(result["nodes"]))
    if result["jobs"]:
        sections.append(_job_table(result["jobs"]))
    for launch in _launches(result):
        sections.append(_launch_table(launch))
        if groups := launch.namespace.get("stacks"):
            sections.append(["Ranks by call stack:", *stacks.lines(groups)])
    sections.append([*result["notes"], *problem_lines(result["problems"]), result["summary"]])
    return paragraphs(sections)


def _launches(result: Mapping[str, Any]) -> Iterator[_Launch]:
    """Two namespaces can have one name, so ranks are matched by position: they are in their namespaces' order."""
    daemons: dict[tuple[str, str], list[Row]] = {}
    for daemon in result["daemons"]:
        daemons.setdefault((daemon["job"], daemon["namespace"]), []).append(daemon)
    start = 0
    for namespace in result["namespaces"]:
        end = start + namespace["ranks"]
        its_daemons = daemons.pop((namespace["job"], namespace["namespace"]), [])
        yield _Launch(namespace, its_daemons, result["ranks"][start:end])
        start = end


def _node_table(nodes: Sequence[Row]) -> list[str]:
    rows = [[_or_dash(node[key]) for key in ("host", "state", "slots", "in_use", "ranks")] for node in nodes]
    return table(("NODE", "STATE", "SLOTS", "IN USE", "RANKS"), rows, _RIGHT_ALIGNED)


def _job_table(jobs: Sequence[Row]) -> list[str]:
    rows = [
        [job["job"], job["owner"], shorten(job["name"], 30), job["state"], job["ranks"], fold(job["hosts"])]
        for job in jobs
    ]
    return table(("JOB", "OWNER", "NAME", "STATE", "RANKS", "HOSTS"), rows, _RIGHT_ALIGNED)


def _launch_table(launch: _Launch) -> list[str]:
    rows = [["daemon", *_process_cells(daemon), ""] for daemon in launch.daemons]
    rows += [[_or_dash(rank["rank"]), *_process_cells(rank), rank["trouble"] or ""] for rank in launch.ranks]
    found = [_heading(launch.namespace), *table(_PROCESS_HEADER, rows, _RIGHT_ALIGNED)]
    if missing := launch.namespace["missing"]:
        found.append(f"Missing ranks: {shorten(spans(missing), 200)}")
    return found


def _heading(namespace: Row) -> str:
    job = f"{namespace['scheduler']} job {namespace['job']}" if namespace["job"] else "no job"
    heading = f"Namespace {namespace['namespace']} ({namespace['mpi']}): {job}, {namespace['user']}"
    if launcher := namespace["launcher"]:
        heading += f", launcher {launcher['host']}:{launcher['pid']}"
    return printable(heading)


def _process_cells(process: Row) -> list[object]:
    """From LOCAL to PROGRAM."""
    return [
        _or_dash(process["local_rank"]),
        process["host"],
        process["pid"],
        _state(process),
        "-" if process["cpu_percent"] is None else f"{process['cpu_percent']:.0f}",
        span(process["cpu_seconds"]),
        size(process["memory_bytes"]),
        process["program"],
    ]


def _state(process: Row) -> str:
    letter: str = process["state"]
    return _STATES.get(letter, letter)


def _or_dash(value: object) -> object:
    return "-" if value is None else value


def parseable(result: Mapping[str, Any]) -> Iterator[str]:
    """Each line is names and values by turns. A colon in a value is written \\x3a, so fields never shift."""
    for node in result["nodes"]:
        yield _line(node=node["host"], state=node["state"], slots=node["slots"], in_use=node["in_use"])
    job_states = {job["job"]: job["state"] for job in result["jobs"]}
    for namespace, daemons, ranks in _launches(result):
        launcher = namespace["launcher"] or {}
        yield _line(
            mpirun=launcher.get("pid"), num_nodes=len(namespace["hosts"]), num_jobs=1, node=launcher.get("host")
        )
        is_ours = namespace["scheduler"] == result["scheduler"]
        yield _line(
            jobid=namespace["job"],
            state=job_states.get(namespace["job"]) if is_ours else None,
            slots=namespace["size"],
            num_procs=namespace["ranks"],
            namespace=namespace["namespace"],
        )
        for daemon in daemons:
            yield _line(daemon=daemon["program"], **_process_fields(daemon), trouble=None)
        for rank in ranks:
            yield _line(process=rank["program"], **_process_fields(rank), trouble=rank["trouble"])
        for number in namespace["missing"]:
            yield _line(missing=number)
        for group in namespace.get("stacks") or ():
            yield _line(stack=stacks.place(group), ranks=stacks.numbers(group))


def _process_fields(process: Row) -> dict[str, object]:
    return {
        "rank": process["rank"],
        "pid": process["pid"],
        "node": process["host"],
        "state": _state(process),
        "local_rank": process["local_rank"],
        "cpu": process["cpu_percent"],
        "memory": process["memory_bytes"],
    }


def _line(**fields: object) -> str:
    cells = []
    for name, value in fields.items():
        text = "" if value is None else printable(str(value))
        cells += [name.replace("_", " "), text.replace(":", r"\x3a")]
    return ":".join(cells)
