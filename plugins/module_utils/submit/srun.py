# SPDX-License-Identifier: GPL-3.0-or-later
"""The lines of a job script that make srun start an MPI program as one launch."""

from __future__ import annotations

from ..schedulers.description import Description
from .inherited import OURS
from .launchers import quote

# Under Slurm's default, MpiDefault=none, each rank would run as rank 0 of 1, and the job would succeed.
_CHOOSE_PLUGIN = """\
case $(cd {directory} && ldd "$(type -P {program})" 2>/dev/null) in
    *libpmix*|*libopen-pal*) jobwarden_plugin=pmix ;;
    *libmpich*|*libmpi.so.12*) jobwarden_plugin=pmi2 ;;
    *) jobwarden_plugin= ;;
esac
if [ "$jobwarden_plugin" ] && [ -z "$SLURM_MPI_TYPE" ] && srun --mpi=list 2>&1 | grep -qw "$jobwarden_plugin" &&
    scontrol show config | grep -Eq '^MpiDefault *= *(none|.null.)$'; then
    export SLURM_MPI_TYPE=$jobwarden_plugin {ours}=SLURM_MPI_TYPE
fi"""


def settings(job: Description) -> list[str]:
    """To go before the line that runs srun. A plugin that the site or the submitter has chosen stands."""
    if job.processes == 1 or not job.command or any(word.startswith("--mpi") for word in job.launcher_options):
        return []
    return [_CHOOSE_PLUGIN.format(directory=quote(job.directory), program=quote(job.command[0]), ours=OURS)]
