# SPDX-License-Identifier: GPL-3.0-or-later
"""What a process can belong to: a job's run, an MPI launch, or its user's strays."""

from __future__ import annotations

from typing import NamedTuple, Union

from .codec import crosses_the_wire
from .runs import Run


@crosses_the_wire
class MpiLaunch(NamedTuple):
    """One run of mpirun, whether or not a job started it."""

    link: str


@crosses_the_wire
class Strays(NamedTuple):
    """Those of a user's processes that nothing ties to a job or a login."""

    uid: int


Subject = Union[Run, MpiLaunch, Strays]
