# SPDX-License-Identifier: GPL-3.0-or-later
"""Slurm: variables, the step daemon and the job's cgroup."""

from __future__ import annotations

import contextlib
import re

from ...decide.runs import Run
from .base import Environment, Marks, Supervision, Suspect

_STEP = re.compile(r"slurmstepd: \[(\d+)\.", re.ASCII)
# Version 1, then version 2. Builds with several slurmd add the node's name, and 26.05 names a job by its SLUID.
_CGROUP = re.compile(
    r"/slurm(?:_[^/\n]+)?/uid_\d+/job_(\d+)(?:/|$)|slurmstepd\.scope/(?:job_(\d+)|(s[0-9A-Z]{13}))(?:/|$)",
    re.ASCII | re.MULTILINE,
)
_NODES = re.compile(r"([^,\[\]]+)(?:\[([\d,-]+)\])?", re.ASCII)
_SPAN = re.compile(r"(\d+)(?:-(\d+))?", re.ASCII)


def _named(env: Environment) -> Run | None:
    job = env["SLURM_JOB_ID"]
    # People export SLURM_JOB_ID by hand to aim srun at a job. Slurm itself never sets it alone.
    if not job.isdecimal() or env.get("SLURM_JOBID") != job:
        return None
    job = env.get(f"SLURM_JOB_ID_HET_GROUP_{_component(env)}", job)
    return Run("slurm", job, "", env.get("SLURM_CLUSTER_NAME", "")) if job.isdecimal() else None


def _component(env: Environment) -> str:
    """All components of a heterogeneous job have its first's SLURM_JOB_ID. Only their nodes tell them apart."""
    if env.get("SLURM_JOB_ID_HET_GROUP_0") != env["SLURM_JOB_ID"]:
        return ""
    prefix = "SLURM_JOB_NODELIST_HET_GROUP_"
    components = {name.removeprefix(prefix): nodes for name, nodes in env.items() if name.startswith(prefix)}
    found = [offset for offset, nodes in components.items() if nodes == env.get("SLURM_JOB_NODELIST")]
    if not found:  # a step that spans several components has all of their nodes
        found = [offset for offset, nodes in components.items() if _has_node(nodes, env.get("SLURMD_NODENAME", ""))]
    return found[0] if len(found) == 1 else ""


def _has_node(nodes: str, name: str) -> bool:
    """`nodes` is as Slurm writes a list, with any range at the end of a name: gpu1,node[01-04,07]."""
    for stem, spans in _NODES.findall(nodes):
        number = name.removeprefix(stem)
        if name == stem and not spans:
            return True
        if name.startswith(stem) and number.isdecimal():
            for first, last in _SPAN.findall(spans):
                if int(first) <= int(number) <= int(last or first) and number == f"{int(number):0{len(first)}}":
                    return True
    return False


def _array(env: Environment) -> Run | None:
    if component := _component(env):
        return Run("slurm", env["SLURM_JOB_ID"], f"+{component}")
    number, task = env.get("SLURM_ARRAY_JOB_ID", ""), env.get("SLURM_ARRAY_TASK_ID", "")
    return Run("slurm", number, task) if number and task else None


def _supervision(stepd: Suspect) -> Supervision | None:
    title = " ".join(stepd.argv)
    # These two run no job: one keeps the systemd scope open, and the other a job's namespaces.
    if stepd.uid != 0 or title.rstrip().endswith(("infinity", ":namespace]")):
        return None
    step = _STEP.search(title)
    return Supervision(Run("slurm", step[1] if step else "?"))


def _in_cgroup(text: str) -> Run | None:
    match = _CGROUP.search(text) if "slurm" in text else None
    return Run("slurm", match[1] or match[2] or match[3]) if match else None


def _cluster() -> str | None:
    for path in ("/run/slurm/conf/slurm.conf", "/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf"):
        with contextlib.suppress(OSError), open(path, errors="replace") as file:
            name = re.search(r"^\s*ClusterName\s*=\s*\"?([^\s#\"]+)", file.read(), re.IGNORECASE | re.MULTILINE)
            return name[1].lower() if name else None
    return None


MARKS = Marks(
    "slurm",
    (
        *("SLURM_JOB_ID", "SLURM_JOBID", "SLURM_CLUSTER_NAME", "SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"),
        *("SLURMD_NODENAME", "SLURM_JOB_NODELIST", r"SLURM_JOB_(?:ID|NODELIST)_HET_GROUP_\d+"),
    ),
    _named,
    daemons=("slurmd", "slurmctld", "slurmdbd", "slurmscriptd", "munged"),
    supervisors=("slurmstepd",),
    supervision=_supervision,
    in_cgroup=_in_cgroup,
    array=_array,
    cluster=_cluster,
    restart="SLURM_RESTART_COUNT",
    hook="SLURM_SCRIPT_CONTEXT",
    alias="SLURM_JOB_SLUID",
)
