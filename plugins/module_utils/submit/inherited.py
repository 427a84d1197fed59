# SPDX-License-Identifier: GPL-3.0-or-later
"""Which of the submitter's variables a new job does not get.

Schedulers copy the submitter's whole environment into a job, and their commands and mpirun read it. So
SBATCH_EXPORT=NONE in a login shell, or SLURM_NTASKS or PE_HOSTFILE inside another job, would change the new job.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..schedulers.description import Description


def _names(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(pattern for text in patterns for pattern in text.split()))


# These say where the scheduler is, or how its commands print. They change no job.
_HARMLESS = _names(
    "SLURM_(CONF|CONF_SERVER|JWT|SACK_SOCKET|ROOT|HOME|DIR|TIME_FORMAT|BITSTR_LEN)",
    "SGE_(ROOT|CELL|CLUSTER_NAME|QMASTER_PORT|EXECD_PORT|ARCH|LONG_.*|KEYFILE|CERTFILE)",
    "PBS_(CONF_FILE|DEFAULT|SERVER|SERVER_HOME|EXEC|HOME|ROOT|.*_PORT|AUTH_METHOD|ENCRYPT_METHOD)",
    "LSB_(BJOBS|BQUEUES|BHOSTS)_.*",
)
# Sites set these in everyone's login files, and a job may be refused without them. Each stands in for an option.
_DEFAULTS = {
    **{f"{program}_ACCOUNT": "account" for program in ("SBATCH", "SALLOC")},
    **{f"{program}_PARTITION": "queue" for program in ("SBATCH", "SALLOC")},
    **{f"{program}_TIMELIMIT": "walltime" for program in ("SBATCH", "SALLOC")},
    **{f"{program}_CONSTRAINT": "constraint" for program in ("SBATCH", "SALLOC")},
    "LSB_DEFAULTQUEUE": "queue",
    "LSB_DEFAULTPROJECT": "account",
}
# The same, where we have no option.
_SITE_CHOICES = _names("(SBATCH|SALLOC)_(QOS|RESERVATION|WCKEY|CLUSTERS) SLURM_(CLUSTERS|MPI_TYPE) LSB_DEFAULT_?\\w+")
# Outside a job, only a person sets these. They are orders to a submit command or to srun.
_ORDERS = _names("(SBATCH|SALLOC|SRUN|SLURM)_.* PBS_DPREFIX BSUB_(BLOCK|QUIET2?|STDERR|CHK_RESREQ)")


class _Enclosure(NamedTuple):
    """A job or an MPI launch that the submitter may be inside."""

    signs: str  # variables that are set only there
    variables: re.Pattern[str]  # those that describe it


_DEVICES = "(CUDA|ROCR|HIP)_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK"
_LAUNCH = "PMIX?_(?!MCA_|INSTALL_).* PMIX_MCA_(gds|psec|ptl)"
_ENCLOSING = (
    _Enclosure("SLURM_JOB_ID SLURM_JOBID", _names("SLURMD?_.* SRUN_DEBUG ENVIRONMENT", _DEVICES, _LAUNCH)),
    _Enclosure(
        "SGE_JOB_SPOOL_DIR SGE_TASK_ID PE_HOSTFILE",
        _names(
            "SGE_.* JOB_(ID|NAME|SCRIPT) NSLOTS NHOSTS NQUEUES PE PE_HOSTFILE QUEUE REQUEST REQNAME RESTARTED ARC",
            "QRSH_.* ENVIRONMENT TMP TMPDIR",
            _DEVICES,
        ),
    ),
    _Enclosure(
        "PBS_JOBID PBS_NODEFILE", _names("PBS_.* MOAB_(JOB|NODE|PROC|TASK).* NCPUS ENVIRONMENT TMPDIR", _DEVICES)
    ),
    _Enclosure("LSB_JOBID", _names("LSB_.* LS_(JOBPID|SUBCWD|EXEC_T) LSF_JOB_.*", _DEVICES)),
    _Enclosure("LOADL_STEP_ID", _names("LOADL_(?!CONFIG).* LOADLBATCH")),
    _Enclosure("JOBWARDEN_JOB_ID", _names("JOBWARDEN_JOB_(ID|HOST)")),
    _Enclosure("JOBWARDEN_TASK", _names("JOBWARDEN_TASK")),
    _Enclosure(
        "OMPI_COMM_WORLD_RANK",
        _names(
            "OMPI_(?!MCA_|HOME|DIR|ROOT|ALLOW_|CC|CXX|FC).* PRTE_(?!MCA_).*",
            "OMPI_MCA_(ess|orte_|pmix|initial_wdir|num_procs|cpu_type|shmem_RUNTIME|mpi_oversubscribe).*",
            _LAUNCH,
        ),
    ),
    _Enclosure(
        "PMI_RANK",
        _names(
            "HYDI_.* MPI_LOCAL(NRANKS|RANKID) MPIR_CVAR_CH3_INTERFACE_HOSTNAME I_MPI_(PIN_INFO|PIN_MAPPING|INFO_.*)",
            _LAUNCH,
        ),
    ),
)
# The script of one of our own jobs lists here what it set for its launcher.
OURS = "JOBWARDEN_MPI_VARIABLES"


class Review(NamedTuple):
    withheld: list[str]
    notes: list[str]  # what the submitter should know


def review(job: Description, scheduler: str, environment: Mapping[str, str]) -> Review:
    """Sort the submitter's variables. Those of a job around her are withheld without a word: she did not set them."""
    withheld = _of_enclosing_job(environment)
    ignored, applied = [], []
    for name in sorted(environment.keys() - withheld):
        if _is_a_default(name):
            if _applies(name, job, scheduler):
                applied.append(f"{name}={environment[name]}")
        elif _ORDERS.fullmatch(name) and not _HARMLESS.fullmatch(name):
            withheld.add(name)
            if _is_read_by(name, job, scheduler) and name not in job.environment:
                ignored.append(name)
    return Review(sorted(withheld), _notes(applied, ignored))


def _of_enclosing_job(environment: Mapping[str, str]) -> set[str]:
    found = {OURS, *environment.get(OURS, "").split()}
    for enclosure in _ENCLOSING:
        if environment.keys() & enclosure.signs.split():
            described = filter(enclosure.variables.fullmatch, environment)
            found.update(name for name in described if not (_HARMLESS.fullmatch(name) or _is_a_default(name)))
    # Sites give each Slurm job a directory that goes when the job does.
    if (job := environment.get("SLURM_JOB_ID")) and job in re.findall(r"\d+", environment.get("TMPDIR", "")):
        found.add("TMPDIR")
    return found & environment.keys()


def _is_a_default(name: str) -> bool:
    return name in _DEFAULTS or bool(_SITE_CHOICES.fullmatch(name))


def _applies(name: str, job: Description, scheduler: str) -> bool:
    is_overridden = name in _DEFAULTS and bool(getattr(job, _DEFAULTS[name]))
    return not is_overridden and _is_read_by(name, job, scheduler)


def _is_read_by(name: str, job: Description, scheduler: str) -> bool:
    if scheduler == "slurm":
        return name.startswith(("SALLOC_" if job.allocate or job.interactive else "SBATCH_", "SLURM_", "SRUN_"))
    if scheduler == "lsf":
        return name.startswith(("LSB_", "BSUB_"))
    return scheduler in ("pbs", "torque", "moab") and name.startswith("PBS_")


def _notes(applied: list[str], ignored: list[str]) -> list[str]:
    notes = []
    if applied:
        notes.append(
            f"From your environment, this applies to the job unless an option overrides it: {', '.join(applied)}."
        )
    if ignored:
        advice = "To have it, give an option, scheduler_options or environment."
        notes.append(f"From your environment, this is withheld from the job: {', '.join(ignored)}. {advice}")
    return notes


@contextlib.contextmanager
def without(names: list[str]) -> Iterator[None]:
    """Take variables out of this process for a while, so that no way of starting a job passes them on."""
    removed = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(removed)
