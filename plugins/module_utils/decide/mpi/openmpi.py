# SPDX-License-Identifier: GPL-3.0-or-later
"""Open MPI: orted up to version 4, prted in version 5, and ompi-prted in the runtime that version 6 bundles."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .base import Environment, Launch, Rank, Signature, option, rank_from

_URI = re.compile(r"([^;\\]+)\\?;.*?tcp6?://([^;]+?):(\d+)(?::[\d,]+)?(?:\\?;|$)")  # version 5 adds netmasks
_RANK = ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE")
_NAMESPACE = re.compile(r"prterun-(.+)-(\d+)@\d+")
_LASTING = ("prte-", "ompi-prte-")  # how the namespace of a persistent virtual machine begins
_SEGMENT = r"(?:vader|sm)_segment\.[^/]+\.\d+"
_STORE = r"pmix_dstor_(?:ds\d+_)?\d+"


def _launch(uri: str) -> Launch | None:
    # PMIX_NAMESPACE will not do: two launchers that had the same pid share it.
    match = _URI.match(uri)
    return Launch("Open MPI", match[2], match[3], match[1], lasting=uri.startswith(_LASTING)) if match else None


def _in_command(command: str) -> Launch | None:
    return _launch(option(command, "(?:orte|prte)_hnp_uri"))


def _in_environment(env: Environment) -> Launch | None:
    # From version 5, a rank has only its launcher's host and pid.
    if named := _NAMESPACE.fullmatch(env.get("PMIX_NAMESPACE", "")):
        return Launch("Open MPI", named[1], "", named[2])
    return _launch(env.get("OMPI_MCA_orte_hnp_uri", ""))


def _directories(env: Environment, *_: str) -> Sequence[str]:
    return [env[name] for name in ("OMPI_MCA_orte_jobfam_session_dir", "PMIX_SERVER_TMPDIR") if name in env]


def _rank(env: Environment) -> Rank | None:
    return rank_from(env, "Open MPI", env.get("PMIX_NAMESPACE", ""), *_RANK)


SIGNATURE = Signature(
    "Open MPI",
    ("OMPI_MCA_orte_hnp_uri", "OMPI_MCA_orte_jobfam_session_dir", "PMIX_SERVER_TMPDIR", "PMIX_NAMESPACE"),
    daemons=("orted", "prted", "ompi-prted"),
    in_command=_in_command,
    in_environment=_in_environment,
    rank_variables=_RANK,
    rank=_rank,
    directories=_directories,
    file_names=(
        rf"/dev/shm/{_SEGMENT}",
        r"/dev/shm/open_mpi\.\d{4}",
        r"/dev/shm/acoll_coll_shmem_seg\.\d+\.[0-9a-f]+\.\d+:\d+-\d+",
    ),
    directory_names=(
        r"/.*/ompi\.[^/]+/(?:jf|pid)\.\d+",  # its parent is shared by all of the user's launches
        r"/.*/(?:prted|prterun|prtrn|ompi)\.(?:[^/]+\.\d+\.)?\d+",
    ),
    session_files=(
        r"contact\.txt|hwloc\.sm|0/debugger_attach_fifo|pmix\.[^/]+\.tool(?:\.[^/]+)?",
        rf"{_STORE}/(?:dstore_sm\.lock|initial-pmix_shared-segment-\d+|sm(?:data|lock)?seg-[^/]+)",
        rf"(?:\d+/){{0,2}}(?:pmix-gds-shmem2?\.[^/]+|{_SEGMENT}|shared_mem_(?:pool|btl_module|btl_rndv)\.[^/]+)",
    ),
    session_directories=(r"\d+(?:/\d+)?", _STORE),  # one for each job, and in that one for each rank
)
