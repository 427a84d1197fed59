# SPDX-License-Identifier: GPL-3.0-or-later
"""Fit a request to a site: fill in its defaults, choose the placement and enforce its limits."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ..errors import UsageError
from ..schedulers import description
from ..schedulers.description import Description
from ..schedulers.units import clock
from .profiles import Limits, Parameter, Profile

# A job's own come after the site's instead of replacing them.
_ADDED = ("scheduler_options", "launcher_options")


def fit(request: Mapping[str, object], site: Profile, pack: bool = True) -> Description:
    """With `pack`, a job that does not say otherwise fills each node as far as the site allows."""
    asked = {name: value for name, value in request.items() if value is not None}
    defaults = dict(site.defaults)
    if description.flag(asked.get("interactive", defaults.get("interactive", False))):
        defaults.update(site.interactive_defaults)
    if asked.keys() & {"memory", "memory_per_process"}:
        defaults.update(memory=None, memory_per_process=None)
    if asked.get("launcher", defaults.get("launcher")) != defaults.get("launcher"):
        defaults.update(launcher_options=None)
    usual = Description(**description.read_options(defaults))
    job = description.describe({**defaults, **dict.fromkeys(_ADDED), **asked})
    for name in site.required:
        if not getattr(job, name):
            raise UsageError(f"{site.name} needs the option {name} on every job")

    scopes = {site.name: site.limits}
    if site.partitions and job.queue:
        if job.queue not in site.partitions:
            raise UsageError(f"{site.name} has no partition {job.queue!r}; it has {', '.join(site.partitions)}")
        scopes[f"partition {job.queue} of {site.name}"] = site.partitions[job.queue]
    if job.interactive:
        scopes[f"an interactive job on {site.name}"] = site.interactive_limits
    most = min((each.max_per_node for each in scopes.values() if each.max_per_node), default=0)
    job = _placed(job, site, most if pack or job.per_node else 0)
    for scope, limits in scopes.items():
        _enforce(job, scope, limits)
    values = {**_parameters(job, site.name, scopes), "nodes": str(job.nodes), "processes": str(job.processes)}
    return job._replace(
        environment={**usual.environment, **job.environment},
        scheduler_options=_filled(usual.scheduler_options, values) + job.scheduler_options,
        launcher_options=_filled(usual.launcher_options, values) + job.launcher_options,
    )


def _placed(job: Description, site: Profile, most: int) -> Description:
    per_node = min(job.per_node or most, job.processes)
    if site.even and per_node and job.processes % per_node:
        if job.per_node:
            raise UsageError(f"{site.name} fills nodes evenly, and {job.processes} is no multiple of {per_node}")
        nodes = -(-job.processes // per_node)
        per_node = -(-job.processes // nodes)  # as even as it gets on no more nodes
    if most and job.per_node > most:
        per_node = job.per_node  # so that it is refused, even where fewer processes were asked for
    cores = site.cores or most
    fills_nodes = 0 < cores <= per_node and job.processes % per_node == 0
    per_core = -(-per_node // site.cores) if site.cores else 0
    return job._replace(per_node=per_node, per_core=per_core, fills_nodes=fills_nodes)


def _enforce(job: Description, scope: str, limits: Limits) -> None:
    for asked, most, what in (
        (job.processes, limits.max_processes, "processes"),
        (job.per_node, limits.max_per_node, "processes on a node"),
        (job.nodes, limits.max_nodes, "nodes"),
    ):
        if most and asked > most:
            raise UsageError(f"{scope} allows at most {most} {what}, and the job asks for {asked}")
    if limits.max_walltime and job.walltime > limits.max_walltime:
        most_time, asked_time = clock(limits.max_walltime), clock(job.walltime)
        raise UsageError(f"{scope} allows a walltime of at most {most_time}, and the job asks for {asked_time}")


def _parameters(job: Description, site: str, scopes: Mapping[str, Limits]) -> dict[str, str]:
    """The narrowest scope that names a parameter decides its default and its choices."""
    known: dict[str, tuple[str, Parameter]] = {
        name: (scope, parameter) for scope, limits in scopes.items() for name, parameter in limits.parameters.items()
    }
    for name, value in job.site_parameters.items():
        if name not in known:
            raise UsageError(f"{site or 'this site'} has no parameter {name!r}; it has {', '.join(known) or 'none'}")
        scope, (_, choices) = known[name]
        if choices and value not in choices:
            raise UsageError(f"{scope} takes {' or '.join(choices)} as its {name}, not {value!r}")
    return {**{name: parameter.default for name, (_, parameter) in known.items()}, **job.site_parameters}


def _filled(words: Sequence[str], values: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(re.sub(r"\{(\w+)\}", lambda match: values.get(match[1], match[0]), word) for word in words)
