# SPDX-License-Identifier: GPL-3.0-or-later
"""The lines of a job script that make any mpirun keep to the job's hosts, CPUs and environment.

Which MPI the job will find is not known until it runs, and their flags differ. But each reads variables of its own and
ignores the others', so the script sets them all. Only Open MPI's -x needs a look at which one it is.
"""

from __future__ import annotations

from ..schedulers.description import Description
from ..schedulers.dialect import Dialect
from .inherited import OURS

# Open MPI 4 and 5 and Intel MPI pin ranks from a node's first core up, whoever else is using it.
_UNPINNED = {
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "I_MPI_PIN": "0",
}
_HOST_FILES = ("OMPI_MCA_orte_default_hostfile", "PRTE_MCA_prte_default_hostfile", "HYDRA_HOST_FILE")
# Open MPI gives a host that the file names only once as many slots as it has cores.
_ONE_SLOT_A_LINE = {"OMPI_MCA_orte_set_default_slots": "1", "PRTE_MCA_prte_set_default_slots": "1"}
# These belong to one host or one shell, or are the MPI's own business.
_NOT_FORWARDED = (
    "_|SHLVL|PWD|OLDPWD|HOSTNAME|DISPLAY|TMP|TMPDIR|(BASH|SSH|XDG|OMPI|PRTE|PMIX|SLURMD?)_.*|.*_VISIBLE_DEVICES"
    "|PBS_(V?NODENUM|TASKNUM|MOMPORT)|SGE_(JOB_SPOOL_DIR|BINDING)"
)
# Open MPI sends no variable over ssh unless it is named. Its own list of names loses any value with a = in it, and is
# refused beside -x, so what the submitter has put there is moved.
_FORWARDING = f"""\
jobwarden_forward=()
if mpirun --version 2>&1 </dev/null | grep -Eq 'Open MPI|OpenRTE'; then
    IFS=';' read -ra jobwarden_listed <<<"$OMPI_MCA_mca_base_env_list"
    unset OMPI_MCA_mca_base_env_list
    for jobwarden_name in $(compgen -e | grep -Evx '{_NOT_FORWARDED}') "${{jobwarden_listed[@]}}"; do
        jobwarden_forward+=(-x "$jobwarden_name")
    done
fi"""


def settings(job: Description, dialect: Dialect) -> list[str]:
    """To go before the line that runs mpirun."""
    variables = dict(dialect.mpi_variables(job))
    if dialect.host_file:
        variables.update(dict.fromkeys(_HOST_FILES, f'"{dialect.host_file}"'))
        variables.update(_ONE_SLOT_A_LINE)
    lines = [f"export {name}={word}" for name, word in variables.items()]
    if variables:
        lines.append(f'export {OURS}="{" ".join(variables)}"')
    if not (job.exclusive or job.fills_nodes):
        # A choice of the submitter's stands, be it I_MPI_PIN or I_MPI_PIN_DOMAIN.
        for name, value in _UNPINNED.items():
            lines.append(f'[ "${{!{name}*}}" ] || export {name}={value} {OURS}+=" {name}"')
    if not dialect.carries_environment(job):
        lines.append(_FORWARDING)
    return lines


def options(job: Description, dialect: Dialect) -> str:
    """Shell text that follows mpirun's name."""
    return "" if dialect.carries_environment(job) else ' "${jobwarden_forward[@]}"'
