# SPDX-License-Identifier: GPL-3.0-or-later
"""Hydra, which starts MPICH, MVAPICH and Intel MPI. Only its proxies name the launch; ranks are their children."""

from __future__ import annotations

from .base import Launch, Signature, option


def _in_command(command: str) -> Launch | None:
    host, _, port = option(command, "--control-port").rpartition(":")
    if not host:  # Intel's, since 2019
        host, port = option(command, "--upstream-host"), option(command, "--upstream-port")
    return Launch("Hydra", host, port) if host and port.isdecimal() else None


SIGNATURE = Signature(
    "Hydra",
    daemons=("hydra_pmi_proxy", "pmi_proxy", "hydra_bstrap_pr"),
    in_command=_in_command,
    file_names=(r"/dev/shm/(?:mpich_shar_tmp|Intel_MPI_|ucx_shm_posix_|psm[23]?_shm\.)[^/]+",),
)
