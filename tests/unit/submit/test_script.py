import os
import subprocess

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers import NAMES
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.description import describe
from ansible_collections.jobwarden.hpc.plugins.module_utils.submit import launchers
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.scripted import prepared

ANY_ARGUMENT = st.one_of(
    st.binary().map(lambda data: os.fsdecode(data.replace(b"\0", b""))), st.text("'\"\\$#!\n\r\t `*~a1é")
)
DIRECTIVES = "\n#SBATCH -A x\n#$ -A x\n#PBS -A x\n#MSUB -A x\n#BSUB -P x\n# @ class = x\n"
# One value for every option that asks something of the scheduler or the launcher.
REQUESTS = {
    "name": "other",
    "processes": 8,
    "per_node": 2,
    "walltime": "90m",
    "memory": "2G",
    "memory_per_process": "1G",
    "gpus": 2,
    "queue": "long",
    "account": "climate",
    "constraint": "fast",
    "parallel_environment": "smp",
    "exclusive": True,
    "mail": "fail",
    "environment": {"A": "b"},
    "array": "1-9",
    "after": "7",
    "after_ok": "7",
    "prefix": "perf stat",
    "launcher": "srun",
    "launcher_options": "-v",
    "scheduler_options": "a=b",
    "allocate": True,
    "interactive": True,
}
FULL = {name: REQUESTS[name] for name in ("walltime", "memory", "queue", "account", "constraint", "exclusive")}
FULL |= {"processes": 8, "per_node": 4, "mail": "start,end", "email": "a@b.test"}
MORE = {"gpus": 2, "array": "1-5:2%2", "after": "7"}
PBS = "-N job|-l walltime=01:30:00|-q long|-A climate|-m be|-M a@b.test|-V|-S /bin/bash|-j oe|-o job.error|"
NODES = "-l nodes=2:fast:ppn=4:gpus=2|-l pmem=512mb|"


@settings(max_examples=40)
@given(st.lists(ANY_ARGUMENT, min_size=1, max_size=20))
def test_bash_reads_back_every_quoted_word(words):
    printed = subprocess.check_output(["bash"], input=os.fsencode(f"printf '%s\\0' {launchers.join(words)}"))

    assert printed.split(b"\0")[:-1] == list(map(os.fsencode, words))


@pytest.mark.parametrize("scheduler", NAMES)
def test_no_value_adds_a_directive(scheduler):
    plain, _ = prepared(scheduler)
    values = {"command": ["prog", DIRECTIVES], "environment": {"A": DIRECTIVES}, "prefix": ["p", DIRECTIVES]}

    loaded, _ = prepared(scheduler, directory=f"/run/{DIRECTIVES}", **values)

    assert loaded.count("#") == plain.count("#")


@pytest.mark.parametrize("scheduler", [name for name in NAMES if name not in ("slurm", "local")])
@pytest.mark.parametrize("value", ["a -A b", "a,walltime=9", 'a"', "a\\", "$(user)"])
def test_value_that_a_directive_cannot_hold_is_refused(scheduler, value):
    with pytest.raises(UsageError, match="in the queue"):
        prepared(scheduler, queue=value)


@pytest.mark.parametrize("scheduler", NAMES)
def test_every_option_changes_the_submission_or_is_refused(scheduler):
    base = {"processes": 4} if scheduler == "local" else {"processes": 4, "per_node": 4}
    plain = prepared(scheduler, **base)
    dropped = []
    for name, value in REQUESTS.items():
        try:
            dropped += [name] * (prepared(scheduler, **{**base, name: value}) == plain)
        except UsageError as error:
            assert "cannot" in str(error) or "not a" in str(error) or "places" in str(error)
    assert dropped == ["name"] * (scheduler == "local")  # there it names the supervisor, which the script does not show


@pytest.mark.parametrize(
    ("scheduler", "more", "directives"),
    [
        (
            "pbs",
            MORE,
            f"{PBS}-l select=2:fast=True:ncpus=4:mpiprocs=4:ompthreads=1:mem=2048mb:ngpus=2|"
            "-l place=scatter:exclhost|-J 1-5:2%2|-r y|-W depend=afterany:7",
        ),
        ("torque", {**MORE, "after_ok": "8[].s"}, f"{PBS}{NODES}-n|-t 1,3,5%2|-W depend=afterany:7,afterokarray:8[].s"),
        (
            "moab",
            {**MORE, "after_ok": ["8", "9"]},
            f"{PBS}{NODES}-E|-l naccesspolicy=singlejob|-t job[1-5:2]%2|-l depend=afterany:7&afterok:8:9",
        ),
        (
            "lsf",
            {**MORE, "after_ok": "8"},
            '-J "job[1-5:2]%2"|-n 8|-R "select[fast] span[ptile=4] rusage[mem=2048MB/host]"|-W 1:30|'
            '-gpu "num=2/host"|-q long|-P climate|-x|-B|-N|-u a@b.test|-w "ended(7) && done(8)"|-o job.error',
        ),
        (
            "loadleveler",
            {},
            "@ job_name = job|@ job_type = parallel|@ node = 2|@ total_tasks = 8|@ wall_clock_limit = 01:30:00|"
            "@ node_resources = ConsumableMemory(2048 mb)|@ class = long|@ account_no = climate|"
            '@ requirements = (Feature == "fast")|@ node_usage = not_shared|@ notification = always|'
            "@ notify_user = a@b.test|@ environment = COPY_ALL|@ shell = /bin/bash|@ output = job.error|"
            "@ error = job.error|@ queue",
        ),
    ],
)
def test_directives_of_the_schedulers_that_cannot_be_installed(scheduler, more, directives):
    header = prepared(scheduler, **FULL, **more)[0].partition("\n\n")[0].splitlines()[1:]

    assert [line.partition(" ")[2] for line in header] == directives.split("|")


@pytest.mark.parametrize(("per_node", "chosen"), [(None, "mpi"), (4, "four"), (8, "smp")])
def test_grid_engine_gets_a_tight_parallel_environment_that_gives_the_placement(per_node, chosen):
    assert f"#$ -pe {chosen} 8\n" in prepared("gridengine", processes=8, per_node=per_node)[0]


@pytest.mark.parametrize(
    ("scheduler", "options", "words"),
    [
        ("gridengine", {"after_ok": "7"}, "option after_ok"),
        ("gridengine", {"after": "7.2"}, "one task"),
        ("gridengine", {"array": "1,5"}, "one range"),
        ("gridengine", {"processes": 4, "memory": "1G"}, "Give per_node or use memory_per_process"),
        ("gridengine", {"directory": "/a/$HOME"}, r"would expand \$HOME"),
        ("slurm", {"after": "7,afterok:8"}, "not a Slurm job id"),
        ("slurm", {"array": "1-2", "allocate": True}, "under salloc"),
        ("pbs", {"interactive": True}, "to get a shell"),
        ("loadleveler", {"mail": "start,fail"}, "start and on failure only"),
        ("loadleveler", {"scheduler_options": ["class=a\n# @ queue"]}, "keyword=value"),
        ("loadleveler", {"launcher": "runjob", "processes": 24, "per_node": 12}, "cannot put 12 processes"),
        ("loadleveler", {"launcher": "runjob", "processes": 128, "per_node": 128}, "cannot put 128 processes"),
        ("local", {"processes": 4, "per_node": 2}, "only this host"),
    ],
)
def test_what_a_scheduler_cannot_do_is_refused(scheduler, options, words):
    with pytest.raises(UsageError, match=words):
        prepared(scheduler, **options)


@pytest.mark.parametrize(
    ("launcher", "line"),
    [
        ("mpirun", "perf mpirun -np 8 prog"),
        ("srun", "perf srun --ntasks 8 --ntasks-per-node 4 prog"),
        ("aprun", "perf aprun -n 8 -N 4 prog"),
        ("runjob", "perf runjob --np 8 --ranks-per-node 4 --exp-env A : prog"),
        ("none", "perf prog"),
    ],
)
def test_launch_line(launcher, line):
    options = {"command": "prog", "processes": 8, "per_node": 4, "prefix": "perf", "environment": {"A": "b"}}

    assert launchers.launch(describe({**options, "launcher": launcher})) == line.split()


def test_runjob_gets_a_power_of_two_for_a_job_that_part_fills_one_node():
    assert "runjob --np 12 --ranks-per-node 16 : prog" in prepared("Juqueen", processes=12)[0]
