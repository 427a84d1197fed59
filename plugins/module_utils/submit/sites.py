# SPDX-License-Identifier: GPL-3.0-or-later
"""The profiles of the clusters that ugsubmit knows, in the form that an admin writes as JSON."""

from __future__ import annotations

from typing import Any

_SALLOC = {"scheduler": "slurm", "defaults": {"allocate": True, "launcher": "mpirun"}}
_CRAY_SALLOC = {"scheduler": "slurm", "defaults": {"allocate": True, "launcher": "aprun"}}
_CRAY_TORQUE = {"scheduler": "torque", "defaults": {"walltime": "1h", "launcher": "aprun"}}
_DEVEL = {"queue": "devel", "walltime": "30m", "max_nodes": 8}
_LOCAL = {"scheduler": "local", "max_processes": 1024, "defaults": {"launcher": "mpirun"}}
_GUESSED = "this profile's limits are guesses"


def _hlrs(platform: str) -> dict[str, Any]:
    """Three machines in turn had the same login hosts."""
    return {**_CRAY_TORQUE, "hosts": ["eslogin*"], "host_variables": {"SITE_PLATFORM_NAME": platform}}


SHIPPED: dict[str, dict[str, Any]] = {
    "cekon": {**_SALLOC, "hosts": ["cekon.gcsc.uni-frankfurt.de"], "max_per_node": 4, "max_processes": 92},
    "cesari": {**_SALLOC, "hosts": ["cesari.gcsc.uni-frankfurt.de"], "max_per_node": 20, "max_processes": 520},
    "DoraCSCS": {**_CRAY_SALLOC, "hosts": ["dora*"], "max_per_node": 24, "max_processes": 30144},
    "Rosa": {**_CRAY_SALLOC, "max_per_node": 32, "max_processes": 47872, "warning": _GUESSED},
    "Jureca": {
        "scheduler": "slurm",
        "hosts": ["jrl*"],
        "max_per_node": 24,
        "max_nodes": 128,
        "even": True,
        "parameters": {"memory": ["128", "256", "512"]},
        "partitions": {
            "batch": {"max_walltime": "24h", "parameters": {"memory": ["128"]}},
            "devel": {"max_walltime": "2h", "max_nodes": 8, "parameters": {"memory": ["128"]}},
            "mem256": {"parameters": {"memory": ["256"]}},
            "mem512": {"parameters": {"memory": ["512"]}},
        },
        "interactive": _DEVEL,
        "defaults": {
            "queue": "batch",
            "walltime": "30m",
            "launcher": "srun",
            "scheduler_options": ["--gres=mem{memory}"],
        },
    },
    "Juwels": {
        "scheduler": "slurm",
        "hosts": ["juwels*"],
        "max_per_node": 48,
        "max_processes": 109008,
        "max_nodes": 512,
        "even": True,
        "required": ["account"],
        "partitions": {"batch": {"max_walltime": "24h"}, "mem192": {"max_nodes": 64}, "devel": {"max_nodes": 8}},
        "interactive": _DEVEL,
        "defaults": {"queue": "batch", "walltime": "1h", "launcher": "srun"},
    },
    "SDCluster": {
        "scheduler": "slurm",
        "hosts": ["sdlogin*"],
        "max_per_node": 80,
        "max_nodes": 92,
        "even": True,
        "required": ["memory"],
        "partitions": {"short": {}, "medium": {}, "long": {}, "fatnodes": {}},
        "interactive": {"max_nodes": 8},
        "defaults": {"queue": "short", "walltime": "30m", "launcher": "mpirun"},
    },
    "Shaheen": {
        "scheduler": "slurm",
        "max_per_node": 32,
        "max_processes": 197568,
        "even": True,
        "required": ["account"],
        "partitions": {"workq": {"max_walltime": "24h"}, "72hours": {"max_walltime": "72h"}, "debug": {}},
        "defaults": {"queue": "workq", "walltime": "23:59:00", "launcher": "srun"},
    },
    "Hermit": {**_hlrs("hermit"), "max_per_node": 32, "cores": 32, "max_processes": 113664, "workspace_days": 31},
    "Hornet": {**_hlrs("hornet"), "max_per_node": 24, "cores": 24, "max_processes": 94656},
    "Hazelhen": {**_hlrs("hazelhen"), "max_per_node": 48, "cores": 24, "max_processes": 370176},
    "HermitOrHornet": {**_CRAY_TORQUE, "max_per_node": 32, "cores": 32, "max_processes": 113664, "warning": _GUESSED},
    "NecNehalem": {
        "scheduler": "torque",
        "max_per_node": 4,
        "max_processes": 1024,
        "defaults": {"queue": "user", "walltime": "1h", "constraint": "nehalem", "launcher": "mpirun"},
    },
    "Hawk": {
        "scheduler": "pbs",
        "hosts": ["hawk-login*"],
        "max_per_node": 128,
        "max_processes": 720896,
        "defaults": {"walltime": "1h", "constraint": "node_type=rome", "launcher": "mpirun"},
    },
    "PBSGeneric": {
        "scheduler": "pbs",
        "max_per_node": 48,
        "max_processes": 1344,
        "warning": _GUESSED,
        "defaults": {"walltime": "1h", "launcher": "mpirun"},
    },
    "Jugene": {
        "scheduler": "loadleveler",
        "max_per_node": 4,
        "max_processes": 1024,
        "even": True,
        "parameters": {"mode": ["VN", "DUAL", "SMP"], "mapfile": "TXYZ", "verbose": "2"},
        "defaults": {
            "walltime": "1h",
            "launcher": "mpirun",
            "launcher_options": "-mode {mode} -mapfile {mapfile} -verbose {verbose} -env_all",
            "scheduler_options": "job_type=bluegene bg_connection=TORUS bg_size={nodes}",
        },
    },
    "Juqueen": {
        "scheduler": "loadleveler",
        "hosts": ["juqueen*"],
        "max_per_node": 16,
        "max_processes": 262144,
        "even": True,
        "defaults": {
            "walltime": "30m",
            "launcher": "runjob",
            "scheduler_options": "job_type=bluegene bg_connectivity=TORUS bg_size={nodes}",
        },
    },
    "moab": {
        "scheduler": "moab",
        "max_per_node": 4,
        "defaults": {"walltime": "1h", "launcher": "srun", "scheduler_options": "-l qos=standby"},
    },
    "mpi": _LOCAL,
    "mpi-background": _LOCAL,
    "mpi-foreground": {**_LOCAL, "defaults": {"launcher": "mpirun", "interactive": True}},
}
