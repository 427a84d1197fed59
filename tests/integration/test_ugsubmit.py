"""ugsubmit, uginfo and ugcancel, and the faults of the original that they must not have."""

import csv
import json
import re
import shlex

import pytest

from tests.integration.submitting import ARGUMENTS, MPI, assert_two_on_each_of_two_nodes, finish, prepare, ranks
from tests.lab.cluster import wait_until

LAB = {"nodes": 2}


@pytest.fixture(scope="module", autouse=True)
def prepared(lab):
    prepare(lab)


class Project:
    """A directory of alice's own for one test."""

    def __init__(self, cluster, name):
        self.cluster, self.path = cluster, f"/home/alice/my {name}"
        cluster.run(["mkdir", self.path], user="alice")

    def run(self, line, *more, status=0, stdin="", **env):
        command = ["env", "-C", self.path, *shlex.split(line), *more]
        done = self.cluster.run(command, user="alice", env={**MPI, **env}, check=False, stdin=stdin)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def submit(self, line, *more, **env):
        """The job's id and its run directory."""
        said = self.run(f"ugsubmit {line}", *more, **env).stdout
        return re.search("Received job id: (.*)", said)[1], re.search("Created directory: (.*)", said)[1]

    def file(self, name=""):
        return self.cluster.file(f"{self.path}/{name}")

    def write(self, name, text):
        self.cluster.write(f"{self.path}/{name}", text, user="alice")

    def names(self):
        return {path.name for path in self.file().iterdir()}


@pytest.fixture
def project(cluster, request):
    return Project(cluster, re.sub(r"\W", "_", request.node.name))


def test_mpi_job_runs_and_leaves_the_usual_files(cluster, scheduler, project):
    job, run_dir = project.submit(
        "4 -nppn 2 -name wave -walltime 10m --- placement", *ARGUMENTS, UGSUBMIT_TYPE=scheduler
    )
    finish(cluster, scheduler, job)

    found = ranks(cluster, f"{run_dir}/job.output")
    assert_two_on_each_of_two_nodes(found, ARGUMENTS)
    assert {rank.ugs_np for rank in found} == {"4"}
    assert re.fullmatch(r"wave\.4\.\d{4}y\d\dm\d\dd-\d\dh\d\dm\d\ds", run_dir.removeprefix(f"{project.path}/"))
    assert [str(project.file(name).readlink()) for name in ("lastRun", f"jobid.{job}")] == [run_dir] * 2
    header, line = project.file("ugjobs").read_text().splitlines()
    assert (header.split(), line.split(None, 2)[::2]) == (["JOBID", "EXECDATE", "DIRECTORY"], [job, run_dir])
    assert cluster.file(f"{run_dir}/jobid").read_text() == f"{job}\n"
    info = dict(re.findall(r"^ ([\w ]+): +(.*)", cluster.file(f"{run_dir}/info.txt").read_text(), re.MULTILINE))
    wanted = {"job id": job, "cluster": scheduler, "nnodes": "2", "npe": "4", "executable": "/srv/bin/placement"}
    assert info.items() >= wanted.items()


def test_salloc_profile_gives_the_id_and_runs_the_job(cluster, project):
    job, run_dir = project.submit("4 -nppn 2 -cluster cekon --- placement x")
    finish(cluster, "slurm", job)

    assert_two_on_each_of_two_nodes(ranks(cluster, f"{run_dir}/job.output"), ["x"])


def test_tail_shows_a_local_program_run_in_a_new_relative_directory_with_its_variables(project, scheduler):
    project.write("show", '#!/bin/sh\necho "$UGS_JOBNAME|$UGS_OUTDIR|$UGS_NP|$UGS_NPPN|$UGS_MYDIR|$PWD"; ls -d a b/c\n')

    done = project.run(f"ugsubmit 1 -cluster {scheduler} -nosuffix -dir runs/new -mkdirs 'a;b/c' -tail --- show")

    run_dir = f"{project.path}/runs/new/job"
    assert done.stdout.endswith(f"job|{run_dir}|1|1|{project.path}|{run_dir}\na\nb/c\n")


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("4 -cluster slurm -partition none -dir x/y -mkdirs a --- true", 1, "invalid partition"),
        ("4 -cluster cekon -partition none --- true", 1, "invalid partition"),
        ("1 -cluster slurm -partition none -nosubdir --- true", 1, "invalid partition"),
        ("1 -cluster slurm -partition none -i --- true", 1, "invalid partition"),
        ("1 -cluster Hermit --- true", 1, "qstat failed"),
        ("4 -cluster Juwels --- true", 2, "needs the option account"),
        ("4 -cluster mpi -exclusive --- true", 2, "cannot honour the option exclusive"),
        ("4 -cluster nowhere --- true", 2, "no site 'nowhere'"),
        ("4 -cluster slurm --- no-such-program", 2, "neither on the PATH nor here"),
        ("4 --- true", 2, "gridengine and slurm"),
    ],
)
def test_refusal_is_a_failure_on_standard_error_and_leaves_nothing(project, line, status, words):
    done = project.run(f"ugsubmit {line}", status=status)

    assert (words in done.stderr, done.stdout) == (True, ""), done.stderr
    assert project.names() == set()


def test_root_has_to_ask(cluster):
    assert "-allow-root" in cluster.run("ugsubmit 1 -cluster local --- true", check=False).stderr
    assert "Received job id" in cluster.run("ugsubmit 1 -cluster local -allow-root --- true").stdout


def test_test_prepares_and_shows_but_records_no_job(cluster, project):
    done = project.run("ugsubmit 30 -cluster Jureca -nosuffix -test --- true")

    assert project.names() == {"job"}
    assert project.file("job/info.txt").read_text().strip() in done.stdout
    assert "srun --ntasks 30 --ntasks-per-node 15 /usr/bin/true" in project.file("job/job.sh").read_text()
    assert cluster.queue("slurm") == {}


def test_nosubdir_keeps_last_run_and_an_earlier_script(cluster, project):
    _, first = project.submit("1 -cluster local --- true")
    jobs = [project.submit(f"1 -cluster local -nosubdir --- echo {word}")[0] for word in ("one", "two")]
    finish(cluster, "local", *jobs)

    assert str(project.file("lastRun").readlink()) == first
    assert [project.file(name).read_text() for name in ("job.output", "job.2.output")] == ["one\n", "two\n"]
    assert len(project.file("ugjobs").read_text().splitlines()) == 2


@pytest.mark.parametrize("place", ["", "ug4/apps/"])
def test_copy_script_runs_the_copy_and_changes_no_other_argument(project, place):
    project.write(f"{place}lua/a b.lua", "print(1)")
    line = "ugsubmit 1 -cluster local -nosuffix -copyScript -i --- echo -ex 'lua/a b.lua' 'lua/a b.lua.out'"

    done = project.run(line, UG4_ROOT=f"{project.path}/ug4")

    assert done.stdout.startswith("-ex ./a b.lua lua/a b.lua.out\n")
    assert project.file("job/a b.lua").read_text() == "print(1)"


def test_foreground_profile_gives_the_programs_exit_status_and_lists_nothing(project):
    done = project.run("ugsubmit 2 -cluster mpi-foreground -nosuffix --- sh -c 'echo hello; exit 3'", status=3)

    assert "hello" in done.stdout
    assert project.names() == {"job", "lastRun"}


def test_interactive_with_no_program_is_a_shell_in_the_allocation(project):
    done = project.run("ugsubmit 2 -cluster slurm -i ---", stdin="echo $SLURM_NTASKS/$UGS_NP\n")

    assert done.stdout.startswith("2/2\n")


def test_workspace_becomes_the_run_directory_and_is_released_after_a_refusal(cluster, project):
    profile = json.dumps({"scheduler": "slurm", "workspace_days": 31})
    with (
        cluster.temporary("/etc/jobwarden/profiles/Ours.json", profile, mode=0o644),
        cluster.temporary("/srv/bin/ws_allocate", "#!/bin/sh\nmkdir ~/ws-$1-$2 && echo ~/ws-$1-$2\n"),
        cluster.temporary("/srv/bin/ws_release", "#!/bin/sh\nrmdir ~/ws-$1-*\n"),
    ):
        _, run_dir = project.submit("1 -cluster Ours -Ours-workspace 9 -nosuffix -name kept --- true")
        project.run("ugsubmit 1 -cluster Ours -Ours-workspace 9 -nosuffix -name lost -queue none --- true", status=1)

    assert run_dir == str(project.file("kept").readlink()) == "/home/alice/ws-kept-9"
    assert not cluster.file("/home/alice/ws-lost-9").exists()


def states(project, cluster_name, *words):
    """Read uginfo as UG4's parameter estimator does: as CSV with blanks between, and with integers for ids."""
    lines = project.run("uginfo -cluster", cluster_name, *words).stdout.splitlines()
    assert "JOBID" in lines[0]
    return {str(int(row["JOBID"])): row["STATE"] for row in csv.DictReader(lines, delimiter=" ", skipinitialspace=True)}


def test_caller_can_follow_its_jobs_through_uginfo(cluster, project):
    assert states(project, "slurm") == {}
    held = cluster.submit("slurm", "true", "--hold", "-J", '"a b')
    running, _ = project.submit("1 -cluster slurm --- sleep 600")
    local, _ = project.submit("1 -cluster mpi --- sleep 600")

    wait_until(lambda: states(project, "slurm") == {held: "PENDING", running: "RUNNING"}, "the job to run")
    assert states(project, "mpi") == {local: "RUNNING"}


def test_uginfo_shows_ones_own_jobs_or_all_and_ugcancel_all_asks_first(cluster, scheduler, project):
    own, other = (cluster.submit(scheduler, "sleep 600", user=user) for user in ("alice", "bob"))

    def shown(*words):
        return states(project, scheduler, *words).keys()

    assert (shown(), shown("all")) == ({own}, {own, other})
    project.run(f"ugcancel all -cluster {scheduler}", stdin="n", status=1)
    project.run(f"ugcancel {other} -cluster {scheduler}", status=1)
    assert cluster.queue(scheduler).keys() == {own, other}
    project.run(f"ugcancel all -cluster {scheduler}", stdin="J")
    wait_until(lambda: cluster.queue(scheduler).keys() == {other}, "alice's job to go")


def test_ugcancel_ends_leftovers(cluster, scheduler, project):
    job, _ = project.submit(f"1 -cluster {scheduler} --- sh -c 'setsid -f sleep 888; sleep 600'")
    wait_until(lambda: cluster.processes(matching="^sleep 888"), "the daemon")

    project.run(f"ugcancel {job}", UGSUBMIT_TYPE=scheduler)

    assert not cluster.processes(matching="^sleep 888")


def test_ugcancel_succeeds_but_warns_when_the_user_is_not_let_into_a_host(cluster, project):
    job, _ = project.submit("1 -cluster slurm -so '-w node2' --- sleep 889")
    wait_until(lambda: cluster.processes(matching="^/usr/bin/sleep 889"), "the job")

    with cluster.temporary("/etc/nologin", "Access denied: you have no job here\n", host="node2"):
        done = project.run(f"ugcancel {job} -cluster slurm")

    assert "warning: node2" in done.stderr
    wait_until(lambda: not cluster.queue("slurm"), "the job to go")


def test_ugcancel_takes_a_local_jobs_id_and_never_a_process_number(cluster, project):
    job, _ = project.submit("1 -cluster mpi --- sleep 890")
    (rank,) = wait_until(lambda: cluster.processes(matching="^/usr/bin/sleep 890", hosts=["head"]), "the job")

    project.run(f"ugcancel {rank.pid} -cluster mpi", status=2)
    project.run(f"ugcancel {rank.pid}-1 -cluster mpi", status=1)
    assert rank in cluster.processes(hosts=["head"])
    project.run(f"ugcancel {job} -cluster mpi")
    assert rank not in cluster.processes(hosts=["head"])
