"""What every back end must do. Slurm, Grid Engine and `local` are real, and stand_in.py plays the others."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers import NAMES

from tests.integration.stand_in import COMMANDS
from tests.lab.cluster import ROOT, wait_until

LAB = {"nodes": 1}
pytestmark = pytest.mark.on("classic")  # Open MPI 5 does not start under the stand-ins
RELEASES = {"slurm": pytest.mark.on("current", "classic"), "gridengine": pytest.mark.on("classic", "current")}
AWKWARD = ["a b", "", "it's", '"q"', "$HOME `id` *", "x\n#$ -N y\n#SBATCH -J y\n# @ queue\n#BSUB -J y", "\\", "é\udce9"]


@pytest.fixture(scope="module", autouse=True)
def stand_ins(lab):
    lab.write("/srv/stand_in.py", Path(__file__).with_name("stand_in.py").read_text())
    shutil.copytree(ROOT / "tests/recorded", lab.file("/srv/recorded"))
    for scheduler, commands in COMMANDS.items():
        lab.file(f"/srv/{scheduler}").mkdir()
        for command in commands:
            lab.file(f"/srv/{scheduler}/{command}").symlink_to("/srv/stand_in.py")


@pytest.fixture(scope="module", autouse=True)
def logouts_keep_shared_memory(lab):
    """As doctor advises. Otherwise a user cannot visit a node that runs a Grid Engine job of hers."""
    if lab.release == "current":
        for host in ("head", *lab.nodes):
            lab.run("echo RemoveIPC=no >>/etc/systemd/logind.conf; systemctl restart systemd-logind", host)


class Desk:
    """Alice, at one scheduler."""

    def __init__(self, cluster, scheduler):
        self.cluster, self.scheduler = cluster, scheduler
        self.env = {"PATH": f"/srv/{scheduler}:{cluster.path}"}

    def __call__(self, subcommand, *arguments, status=0, user="alice"):
        return self.cluster.jobwarden(
            subcommand, "--scheduler", self.scheduler, *arguments, status=status, user=user, env=self.env
        )

    def run(self, *command):
        return self.cluster.run(command, check=False, user="alice", env=self.env)


@pytest.fixture(params=[pytest.param(name, marks=RELEASES.get(name, ())) for name in NAMES])
def desk(request, cluster):
    return Desk(cluster, request.param)


def test_job_gets_its_arguments_and_variables_and_reports_its_exit_status(desk):
    program = 'printf "%s\\0" "$NOTE" "$PWD" "$@"; exit 3'
    job = desk("submit", "-J", "echoes", "-e", f"NOTE={AWKWARD[5]}", "--", "sh", "-c", program, "sh", *AWKWARD)

    ended = desk("jobs", "--wait", job["job"], status=1)

    assert (ended["state"], ended["exit_status"]) == ("failed", 3)
    printed = os.fsdecode(desk.cluster.file(job["output"]).read_bytes()).split("\0")[:-1]
    assert printed == [AWKWARD[5], "/home/alice", *AWKWARD]
    (described,) = desk("jobs", job["job"])["jobs"]
    assert (described["name"], described["outcome"], described["run_dir"]) == ("echoes", "failed", job["run_dir"])


def test_job_is_listed_then_cancelled_with_what_it_left_and_its_neighbour_is_spared(desk):
    cluster, hosts = desk.cluster, ["head", *desk.cluster.nodes]
    doomed, neighbour = (
        desk("submit", "-J", name, "--", "sh", "-c", f"setsid -f sleep {mark}; sleep 3000")["job"]
        for name, mark in (("doomed", 1001), ("neighbour", 1002))
    )
    wait_until(lambda: len(cluster.processes(matching="^sleep 100", hosts=hosts)) == 2, "both jobs' daemons")

    listed = {job["name"]: job for job in desk("jobs", "--owner", "alice")["jobs"]}
    assert listed.keys() == {"doomed", "neighbour"}
    assert (listed["doomed"]["state"], listed["doomed"]["owner"]) == ("running", "alice")
    assert desk("jobs", doomed)["jobs"][0]["hosts"] == listed["doomed"]["hosts"] != []
    assert desk("jobs", "--owner", "bob", user="root")["jobs"] == []

    assert desk("cleanup", "--wait", doomed)["jobs"][0]["deleted"]

    assert [process.command for process in cluster.processes(matching="^sleep 100", hosts=hosts)] == ["sleep 1002"]
    assert desk("jobs", doomed)["jobs"][0]["outcome"] in ("cancelled", "killed")
    assert desk("jobs", neighbour)["jobs"][0]["state"] == "running"


def test_ranks_names_the_job_and_a_sweep_finds_what_it_left(desk):
    rank = f"setsid -f sleep 1003 </dev/null >/dev/null 2>&1; until [ -e go.{desk.scheduler} ]; do sleep 0.1; done"
    job = desk("submit", "--launcher=mpirun", "--launcher-options=--bind-to none", "--", "sh", "-c", rank)["job"]
    hosts = ["head", *desk.cluster.nodes]
    (daemon,) = wait_until(lambda: desk.cluster.processes(matching="^sleep 1003", hosts=hosts), "the daemon")
    sweep = ("sweep", "--dry-run", "--trust-unproven", "--min-age=0", "--hosts", daemon.host)

    (listed,) = desk("jobs", job)["jobs"]
    assert {row["job"] for row in desk("ranks", "--sample=0", "--hosts", daemon.host)["ranks"]} == {listed["job"]}
    assert desk(*sweep, user="root")["orphaned_jobs"] == []

    desk.run("touch", f"go.{desk.scheduler}")
    desk("jobs", "--wait", "--wait-timeout=60", job)
    orphans = [row["pid"] for row in desk(*sweep, user="root")["processes"] if row["verdict"] == "member"]
    # Grid Engine ends the daemon itself, and so does a Slurm with cgroups. This Moab's ids differ from its manager's,
    # as a live child job's would.
    has_cgroups = desk.cluster.release == "current"
    assert orphans == ([] if has_cgroups or desk.scheduler in ("gridengine", "moab") else [daemon.pid])


def test_refused_job_leaves_nothing(desk):
    done = desk.run("jobwarden", "submit", "--scheduler", desk.scheduler, "-C", "new/dir", "-q", "nowhere", "true")

    assert done.returncode == (2 if desk.scheduler == "local" else 1)
    assert re.search("option queue" if desk.scheduler == "local" else "nowhere|Unknown queue", done.stderr)
    assert not desk.cluster.file("/home/alice/new").exists()


def test_key_gives_the_same_job_even_if_it_ended_before_its_id_was_recorded(desk):
    first, second = (desk("submit", "--key", "crashed", "--", "true") for _ in range(2))
    assert (first["changed"], second["changed"], second["job"]) == (True, False, first["job"])
    desk("jobs", "--wait", first["job"])
    for path in desk.cluster.file(f"/var/tmp/jobwarden-2001/keys/{desk.scheduler}").glob("*.json"):
        record = json.loads(path.read_text())
        path.write_text(json.dumps({**record, "receipt": {**record["receipt"], "job": ""}}))

    again = desk("submit", "--key", "crashed", "--", "true")

    assert (again["changed"], again["run_dir"]) == (False, first["run_dir"])
    assert desk("jobs", "--wait", again["job"])["run_dir"] == first["run_dir"]
