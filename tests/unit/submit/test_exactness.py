"""What would change a job without a word: the submitter's variables, and directives in her script."""

import os
import subprocess

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.description import describe
from ansible_collections.jobwarden.hpc.plugins.module_utils.submit import directives, inherited, launchers

from tests.unit.scripted import prepared


@pytest.mark.parametrize(
    ("scheduler", "options", "variables", "withheld", "named"),
    [
        ("slurm", {}, "SLURM_CONF SGE_ROOT PERL5LIB JOB_ID TMPDIR CUDA_VISIBLE_DEVICES OMPI_MCA_btl", "", ""),
        ("slurm", {}, "SBATCH_EXPORT SLURM_HINT SRUN_OUTPUT", "SBATCH_EXPORT SLURM_HINT SRUN_OUTPUT", "all"),
        ("slurm", {}, "SBATCH_ACCOUNT SBATCH_QOS SLURM_MPI_TYPE", "", "all"),
        ("slurm", {"account": "a"}, "SBATCH_ACCOUNT SALLOC_PARTITION", "", ""),
        ("slurm", {"allocate": True}, "SALLOC_GRES SBATCH_GRES", "SALLOC_GRES SBATCH_GRES", "SALLOC_GRES"),
        (
            "slurm",
            {},
            "CUDA_VISIBLE_DEVICES SBATCH_GRES SLURMD_NODENAME SLURM_CONF SLURM_JOB_ID SLURM_NTASKS",
            "CUDA_VISIBLE_DEVICES SBATCH_GRES SLURMD_NODENAME SLURM_JOB_ID SLURM_NTASKS",
            "SBATCH_GRES",
        ),
        ("gridengine", {}, "PE PERL5LIB SGE_JOB_SPOOL_DIR SGE_ROOT TMPDIR", "PE SGE_JOB_SPOOL_DIR TMPDIR", ""),
        ("slurm", {}, "JOBWARDEN_MPI_VARIABLES JOB_ID PE_HOSTFILE", "JOBWARDEN_MPI_VARIABLES JOB_ID PE_HOSTFILE", ""),
        ("pbs", {}, "PBS_DEFAULT PBS_DPREFIX", "PBS_DPREFIX", "PBS_DPREFIX"),
        ("torque", {}, "PBS_ARRAYID PBS_JOBID PBS_SERVER", "PBS_ARRAYID PBS_JOBID", ""),
        ("lsf", {}, "LSB_DEFAULTQUEUE LSB_HOSTS LSB_JOBID LSF_ENVDIR", "LSB_HOSTS LSB_JOBID", "LSB_DEFAULTQUEUE"),
        ("local", {}, "OMPI_COMM_WORLD_RANK OMPI_MCA_btl OMPI_MCA_ess", "OMPI_COMM_WORLD_RANK OMPI_MCA_ess", ""),
    ],
)
def test_variables_that_are_withheld_and_those_that_are_named(scheduler, options, variables, withheld, named):
    environment = dict.fromkeys(variables.split(), "1")

    review = inherited.review(describe({"command": "x", **options}), scheduler, environment)

    assert review.withheld == withheld.split()
    said = [name for name in environment if name in " ".join(review.notes)]
    assert said == (variables if named == "all" else named).split()


@pytest.mark.parametrize(
    "line",
    ["#SBATCH -N2", "#SBATCH\t--time=5\r", "#$ -pe mpi 4", "#PBS -l nodes=2", "#BSUB -n 2", "# @ total_tasks = 2"],
)
def test_batch_script_is_refused_as_the_command_and_noted_as_a_shells_argument(tmp_path, line):
    (tmp_path / "run.sh").write_text(f"#!/bin/bash\n{line}\nsrun x\n")

    for command in ("./run.sh", "run.sh a", f"{tmp_path}/run.sh"):
        with pytest.raises(UsageError, match="directives that no scheduler would read"):
            directives.check(describe({"command": command, "directory": str(tmp_path)}))
    (note,) = directives.check(describe({"command": "bash -e run.sh", "directory": str(tmp_path)}))
    assert line.strip() in note


@pytest.mark.parametrize("text", ["##SBATCH -N2", "#$Id: x $", "# @param = 1", "\0\n#SBATCH -N2"])
def test_other_comments_are_no_directives(tmp_path, text):
    (tmp_path / "run").write_text(text)

    assert directives.check(describe({"command": "./run", "directory": str(tmp_path)})) == []


@pytest.mark.parametrize("extra", [[], ["--mca"]], ids=["plain", "through a shell"])
def test_placeholder_becomes_the_index_and_the_rest_stays_text(extra):
    job = describe({"command": ["printf", "%s|", "@", "a $x@.@'#", *extra], "array": "1-9", "placeholder": "@"})
    words = launchers.launch(job._replace(launcher="mpirun"))[3:]

    printed = subprocess.check_output(["bash", "-c", launchers.join(words)], env={**os.environ, "JOBWARDEN_TASK": "7"})

    assert printed.decode().split("|")[:-1] == ["7", "a $x7.7'#", *extra]


@pytest.mark.parametrize(("options", "words"), [({}, "not an array"), ({"array": "1-2"}, "not in the command")])
def test_placeholder_that_would_do_nothing_is_refused(options, words):
    with pytest.raises(UsageError, match=words):
        describe({"command": "x", "placeholder": "{}", **options})


@pytest.mark.parametrize(
    ("site", "options", "is_unbound"),
    [
        ("slurm", {"processes": 4}, True),
        ("slurm", {"processes": 4, "exclusive": True}, False),
        ("cesari", {"processes": 40}, False),
        ("cesari", {"processes": 30}, True),
    ],
)
def test_mpi_may_pin_ranks_only_on_nodes_that_are_the_jobs_own(site, options, is_unbound):
    assert ("binding_policy=none" in prepared(site, **options)[0]) == is_unbound
