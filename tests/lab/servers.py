"""The servers that no distribution packages. A variable such as JOBWARDEN_OPENPBS gives the prefix of each."""

import os
from pathlib import Path

from tests.lab.cluster import Cluster

# For each: jobwarden's name for its scheduler, and the lab's setting and the variable for each installation it needs.
SERVERS = {
    "openpbs": ("pbs", {"pbs": "JOBWARDEN_OPENPBS"}),
    "torque": ("torque", {"torque": "JOBWARDEN_TORQUE"}),
    "maui": ("torque", {"torque": "JOBWARDEN_TORQUE", "maui": "JOBWARDEN_MAUI"}),
    "volclava": ("lsf", {"lsf": "JOBWARDEN_VOLCLAVA"}),
}


def is_installed(name):
    """Whether the prefixes that a server needs are given."""
    return all(map(os.environ.get, SERVERS[name][1].values()))


def cluster_with(name, nodes=4):
    """A cluster that runs one of them and no other scheduler."""
    scheduler, variables = SERVERS[name]
    prefixes = {setting: str(Path(os.environ[variable]).resolve()) for setting, variable in variables.items()}
    path = [f"{prefix}/bin" for prefix in prefixes.values()]
    return Cluster(nodes, binds=prefixes.values(), path=path, schedulers=scheduler, **prefixes)
