"""A job gets the hosts, CPUs and environment that were asked for, as its own ranks tell."""

import re

import pytest

from tests.integration.submitting import (
    assert_job_gets_what_it_asked_for,
    assert_job_inside_a_job_is_its_own,
    assert_ranks_are_not_pinned,
    load_module,
    prepare,
)
from tests.integration.test_intel_mpi import HOME as INTEL
from tests.integration.test_intel_mpi import installed  # noqa: F401

LAB = {"nodes": 2}
pytestmark = pytest.mark.on("classic", "current")
slow = pytest.mark.slow
LOOSE = "--parallel-environment=loose"
PMIX = ["--launcher=srun", "--launcher-options=--mpi=pmix"]


@pytest.fixture(scope="module", autouse=True)
def prepared(lab):
    prepare(lab)


@pytest.mark.parametrize(
    ("scheduler", "mpi", "options", "processes", "per_node"),
    [
        ("slurm", "openmpi", [], 2, 1),
        ("slurm", "mpich", [], 3, 2),
        ("gridengine", "mpich", [], 4, 2),
        ("gridengine", "openmpi", [LOOSE], 2, None),
        pytest.param("slurm", "openmpi", [], 3, 2, marks=slow),
        pytest.param("slurm", "mpich", ["--allocate"], 2, 1, marks=slow),
        ("slurm", "mpich", ["--launcher=srun"], 3, 2),
        pytest.param("slurm", "openmpi", ["--launcher=srun"], 2, 1, marks=slow),
        pytest.param("slurm", "openmpi", [*PMIX, "--scheduler-options=--export=PATH,FROM_SHELL"], 2, 1, marks=slow),
        pytest.param("gridengine", "openmpi", [], 2, None, marks=slow),
        pytest.param("gridengine", "openmpi", [LOOSE, "--launcher-options=-x HOME"], 2, None, marks=slow),
        pytest.param("gridengine", "mpich", [LOOSE], 2, None, marks=slow),
    ],
)
def test_ranks_have_the_hosts_cpus_and_environment(cluster, scheduler, mpi, options, processes, per_node):
    module = load_module(cluster, mpi)
    _, found = assert_job_gets_what_it_asked_for(
        cluster, scheduler, module, *options, processes=processes, per_node=per_node
    )
    assert_ranks_are_not_pinned(found)


@slow
@pytest.mark.on("current")
@pytest.mark.parametrize(("mpi", "options"), [("openmpi", []), ("mpich", []), ("openmpi", PMIX)])
def test_ranks_keep_off_the_cpus_that_slurm_gave_to_another_job(cluster, mpi, options):
    with cluster.slurm_setting("NodeName=node[1-2] CPUs=2"), cluster.slurm_setting("TaskPlugin=task/affinity"):
        other = cluster.submit("slurm", "srun grep Cpus_allowed_list /proc/self/status; sleep 600", nodes=2)
        cluster.wait_for_output("slurm", other, "Cpus_allowed_list", times=2)
        _, found = assert_job_gets_what_it_asked_for(cluster, "slurm", load_module(cluster, mpi), *options)
        cluster.delete("slurm", other)

    (taken,) = map(int, set(re.findall(r"Cpus_allowed_list:\s*(\S+)", cluster.output("slurm", other))))
    assert [(len(rank.cpus), taken in rank.cpus) for rank in found] == [(1, False)] * 2


@slow
@pytest.mark.on("classic")
@pytest.mark.parametrize(
    ("scheduler", "options", "processes", "per_node"),
    [("slurm", [], 3, 2), ("gridengine", [], 4, 2), ("gridengine", [LOOSE], 2, None)],
)
def test_intel_mpi_has_them_too(cluster, scheduler, options, processes, per_node):
    module = load_module(cluster, "mpich")
    module.update(I_MPI_ROOT=str(INTEL), PATH=f"{INTEL}/bin:{module['PATH']}", LD_LIBRARY_PATH=f"{INTEL}/lib")
    _, found = assert_job_gets_what_it_asked_for(
        cluster, scheduler, module, *options, processes=processes, per_node=per_node
    )
    assert_ranks_are_not_pinned(found)


def test_login_shells_variables_are_withheld_or_applied_and_are_named(cluster):
    shell = {"SBATCH_EXPORT": "NONE", "SLURM_DISTRIBUTION": "plane=9", "SLURM_LABELIO": "1", "SBATCH_ACCOUNT": "ice"}
    job, _ = assert_job_gets_what_it_asked_for(cluster, "slurm", {**load_module(cluster, "openmpi"), **shell}, *PMIX)

    applied, withheld = job["notes"]
    assert "SBATCH_ACCOUNT=ice" in applied
    assert "Account=ice" in cluster.run(["scontrol", "show", "job", job["job"]]).stdout
    assert "SBATCH_EXPORT, SLURM_DISTRIBUTION, SLURM_LABELIO" in withheld


@pytest.mark.parametrize(
    ("outer", "inner", "mpi", "options"),
    [
        ("gridengine", "slurm", "openmpi", ["--launcher=mpirun", "--parallel-environment=tight"]),
        ("slurm", "gridengine", "mpich", ["--launcher=srun"]),
        pytest.param("slurm", "slurm", "openmpi", ["--launcher=mpirun"], marks=slow),
        pytest.param("slurm", "slurm", "openmpi", [*PMIX, "--scheduler-options=-c2"], marks=slow),
        pytest.param("slurm", "slurm", "mpich", ["--launcher=mpirun"], marks=slow),
        pytest.param("gridengine", "gridengine", "mpich", ["--launcher=mpirun"], marks=slow),
    ],
)
def test_job_submitted_from_inside_another_is_its_own(cluster, outer, inner, mpi, options):
    assert_job_inside_a_job_is_its_own(cluster, outer, load_module(cluster, mpi), *options, inner_scheduler=inner)


def test_wait_shows_the_output_and_exits_with_the_jobs_status(cluster, scheduler):
    command = ["jobwarden", "submit", "--scheduler", scheduler, "--wait", "--", "sh", "-c", "echo hello; exit 7"]
    done = cluster.run(command, user="alice", check=False)

    submitted, *rest = done.stdout.splitlines()
    assert (done.returncode, rest) == (7, ["hello", f"job {submitted.split()[2]}: failed, exit status 7"])


def test_index_is_an_argument_and_the_failed_task_is_named(cluster, scheduler):
    request = ["--wait", "--array=1-3", "-I{}", "--", "test", "in {}.dat", "!=", "in 2.dat"]
    job = cluster.jobwarden("submit", "--scheduler", scheduler, *request, user="alice", status=1)

    assert job["msg"].endswith("(1 of 3 tasks: task 2 failed with exit status 1)")
