# SPDX-License-Identifier: GPL-3.0-or-later
"""Hydra, which starts MPICH, MVAPICH and Intel MPI. Ranks are the children of its proxies, which name the launch.

Intel's do so only while they start. From then on its ranks have a UUID, which does not say where the launcher is.
"""

from __future__ import annotations

from .base import Environment, Launch, Rank, Signature, option, rank_from

_RANK = ("PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE")
_UUID = "I_MPI_HYDRA_UUID"


def _in_command(command: str) -> Launch | None:
    host, _, port = option(command, "--control-port").rpartition(":")
    if not host:  # Intel's, since 2019
        host, port = option(command, "--upstream-host"), option(command, "--upstream-port")
    return Launch("Hydra", host, port) if host and port.isdecimal() else None


def _rank(env: Environment) -> Rank | None:
    # With -pmi-port, ranks get an id and learn the rest from their proxy.
    rank = "PMI_RANK" if "PMI_RANK" in env else "PMI_ID"
    namespace = f"intel-{env[_UUID]}" if _UUID in env else ""
    return rank_from(env, "Hydra", namespace, rank, *_RANK[1:]) if "MPI_LOCALRANKID" in env else None


SIGNATURE = Signature(
    "Hydra",
    variables=("MPI_LOCALNRANKS",),
    rank_mark="MPI_LOCALNRANKS",
    daemons=("hydra_pmi_proxy", "pmi_proxy", "hydra_bstrap_pr"),
    in_command=_in_command,
    rank_variables=(*_RANK, "PMI_ID", _UUID),
    rank=_rank,
    file_names=(
        r"/(?:dev/shm|tmp)/mpich_shar_tmp[A-Za-z0-9]{6}",
        r"/dev/shm/mpich_(?:shm|vci)_[0-9a-f]+(?:_\d+)*",
        r"/dev/shm/Intel_MPI_[A-Za-z0-9]{6}",
        r"/tmp/hydra_hwloc_xmlfile_[A-Za-z0-9]{6}",  # the proxy keeps it open
    ),
)
