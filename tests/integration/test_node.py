"""`jobwarden node` and `jobwarden check`, and the shared memory that ended processes leave."""

import json
import re
import signal

import pytest

from tests.integration.cleaning import clean, job_variables, leak, left, login, named, plant, serial
from tests.integration.sweeping import orphan_a_launch, sweep
from tests.lab.cluster import ROOT, wait_until

LAB = {"nodes": 2}
DRAIN = {"slurm": "scontrol update nodename=node1 state=drain reason='fan noise'", "gridengine": "qmod -d '*@node1'"}


def node(cluster, scheduler, host, *arguments, **options):
    return cluster.jobwarden("node", host, "--scheduler", scheduler, *arguments, **options)


def check(cluster, scheduler, host, min_age=0, **options):
    return cluster.jobwarden("check", "--scheduler", scheduler, "--min-age", str(min_age), host=host, **options)


def is_drained(cluster, scheduler, host="node1"):
    if scheduler == "slurm":
        return "drain" in cluster.run(f"sinfo -hn {host} -o %T").stdout
    return host in cluster.run("qselect -qs d", check=False).stdout


def test_every_process_is_under_what_accounts_for_it_and_only_a_clean_node_is_resumed(cluster, scheduler):
    job = serial(cluster, scheduler, "(exec -a spinner nice -n 19 yes >/dev/null) & (exec -a of-job sleep 600) &")
    login(cluster, "node1", "(exec -a of-login sleep 600)", user="bob")
    cluster.run("tmux new -d \"bash -c 'exec -a of-tmux sleep 600'\"", "node1", "bob")
    named(cluster, "of-login", "bob"), named(cluster, "of-tmux", "bob"), named(cluster, "of-job")
    stray = plant(cluster, "stray\x1b", user="carol")
    orphan = plant(cluster, "orphan", user="carol", env=job_variables(scheduler, "7001"))
    cluster.run(DRAIN[scheduler])

    result = node(cluster, scheduler, "node1", "--resume", status=1)
    rows = {row["command"].split()[0]: row for row in result["processes"]}
    assert {name: (rows[name]["under"], rows[name]["job"]) for name in ("of-job", "of-login", "of-tmux", "orphan")} == {
        "of-job": ("job", job),
        "of-login": ("login", None),
        "of-tmux": ("multiplexer", None),
        "orphan": ("ended job", "7001"),
    }
    assert rows["stray\x1b"]["under"] == "stray"
    everyones = {each.pid for user in ("alice", "bob", "carol") for each in left(cluster, user, ["node1"])}
    assert everyones <= {row["pid"] for row in result["processes"]}
    assert (rows["orphan"]["cpu_percent"], rows["orphan"]["orphan"]) == (0, True)
    assert rows["orphan"]["memory_bytes"] > 0
    assert "sleep" in rows["orphan"]["wait_channel"]
    assert result["reason"] == {"slurm": "fan noise", "gridengine": None}[scheduler]
    assert (result["verdict"], result["changed"], is_drained(cluster, scheduler)) == ("not clean", False, True)
    text = cluster.run(["jobwarden", "node", "node1", "--scheduler", scheduler]).stdout
    assert text.splitlines()[-1].startswith("node1 is not clean: 1 process of an ended job, 1 stray.")
    assert "\x1b" not in text

    for leftover in (orphan, stray):
        assert not node(cluster, scheduler, "node1", "--resume", status=1)["resumed"]
        cluster.signal({leftover}, signal.SIGKILL)
        wait_until(lambda gone=leftover: gone not in left(cluster) | left(cluster, "carol"), "it to end")
    result = node(cluster, scheduler, "node1", "--resume")
    assert (result["verdict"], result["resumed"], is_drained(cluster, scheduler)) == ("clean", True, False)
    assert not node(cluster, scheduler, "node1", "--resume")["changed"]


def test_node_that_does_not_answer_is_not_resumed_and_the_module_returns_what_the_command_does(cluster):
    cluster.run(DRAIN["slurm"])
    with cluster.cut_off("node1"):
        result = node(cluster, "slurm", "node1", "--resume", "--deadline", "2", status=1)
    assert (result["verdict"], result["reason"], is_drained(cluster, "slurm")) == ("unknown", "fan noise", True)
    for wrong in ("node9", "node[1-2]"):
        assert cluster.run(["jobwarden", "node", wrong, "--scheduler", "slurm"], check=False).returncode == 2

    stray = plant(cluster, "stray")
    tasks = [
        {"jobwarden.hpc.node_info": {"host": "node1", "scheduler": "slurm"}, "register": "found"},
        {"copy": {"content": "{{ found | to_json }}", "dest": "/tmp/found.json"}},
    ]
    cluster.playbook(
        cluster.write("/tmp/node.yml", json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
    )
    found = json.loads(cluster.file("/tmp/found.json").read_text())
    assert found.keys() >= result.keys()
    assert [(row["pid"], row["under"]) for row in found["processes"]] == [(stray.pid, "stray")]
    cluster.run("scontrol update nodename=node1 state=resume")


def test_check_fails_only_for_an_orphan_and_asks_only_about_a_suspect(cluster, scheduler):
    serial(cluster, scheduler)
    login(cluster, "node1", "(exec -a of-login sleep 600)", user="bob")
    named(cluster, "of-login", "bob")
    assert not check(cluster, scheduler, "node1")["asked_scheduler"]

    cluster.start_mpi(scheduler, "mpich ssh setsid", nodes=2, user="bob")
    plant(cluster, "stray", user="carol")
    with cluster.temporary("/srv/bin/ssh", "#!/bin/sh\ntouch /tmp/called; exit 255\n"):
        assert [check(cluster, scheduler, host)["verdict"] for host in cluster.nodes] == ["healthy"] * 2
    assert not cluster.file("/tmp/called", "node2").exists()

    orphan = plant(cluster, "orphan", user="carol", env=job_variables(scheduler, "7001"))
    with cluster.temporary("/etc/jobwarden/pause", "", host="node1"):
        done = cluster.run(["jobwarden", "check", "--scheduler", scheduler, "--min-age", "0"], "node1", check=False)
    assert (done.returncode, done.stdout) == (1, "node1: 1 orphan of job 7001 (carol)\n")
    assert check(cluster, scheduler, "node1", min_age=3600)["verdict"] == "healthy"
    assert "not checked" in cluster.run("jobwarden check --min-age 0", "node1").stdout  # it has two schedulers
    with cluster.temporary(f"/srv/bin/{'squeue' if scheduler == 'slurm' else 'qstat'}", "#!/bin/sh\nexit 1\n"):
        assert check(cluster, scheduler, "node1")["verdict"] == "unknown"
    assert orphan in left(cluster, "carol")


def test_check_finds_a_stuck_job_and_ranks_whose_launcher_is_gone(cluster):
    with cluster.epilog_hangs("node1"):
        job = serial(cluster, "slurm")
        cluster.run(["scancel", job])
        wait_until(lambda: cluster.processes("root", "/srv/bin/hang", ["node1"]), "the epilog")
        assert [row["job"] for row in check(cluster, "slurm", "node1", status=1)["stuck_jobs"]] == [job]
        assert check(cluster, "slurm", "node1", min_age=3600)["verdict"] == "healthy"
        assert node(cluster, "slurm", "node1")["verdict"] == "not clean"
    wait_until(lambda: not cluster.queue("slurm"), "the job to go")  # or it could have started the launch
    (rank,) = orphan_a_launch(cluster, hosts="node2")
    assert rank.pid in [row["pid"] for row in check(cluster, "slurm", "node2", status=1)["orphans"]]


def test_worker_without_a_job_id_is_its_jobs_while_that_runs_and_an_orphan_afterwards(cluster):
    job = cluster.start_workload("slurm", "ssh")
    wait_until(lambda: cluster.processes(matching="^sleep 3000", hosts=["node2"]), "the worker's exec")

    def worker():
        (row,) = (row for row in node(cluster, "slurm", "node2")["processes"] if row["command"] == "sleep 3000")
        return row["under"], row["job"]

    assert worker() == ("job", job)
    assert check(cluster, "slurm", "node2")["verdict"] == "healthy"
    cluster.delete("slurm", job)
    assert worker() == ("ended job", job)
    assert [row["job"] for row in check(cluster, "slurm", "node2", status=1)["orphans"]] == [job]
    with cluster.cut_off("node1"):
        assert node(cluster, "slurm", "node2", "--deadline", "4")["verdict"] == "not clean"


def test_manuals_health_check_program_drains_only_the_node_that_has_an_orphan(cluster):
    manual = (ROOT / "docs/nodes.md").read_text()
    script = re.search(r"```sh\n(#!/bin/sh.*?)```", manual, re.DOTALL)[1]
    # A cluster has one scheduler and its jobwarden in /usr/local/bin. This one has neither.
    script = script.replace("PATH=", f"PATH={cluster.path}:").replace(
        " check", " check --scheduler slurm --min-age 0", 1
    )
    cluster.write("/srv/bin/health", f"{script}\ntouch /tmp/checked\n")
    job, _ = leak(cluster, "slurm", nodes=2)
    serial(cluster, "slurm", user="bob")
    with cluster.slurm_setting("HealthCheckProgram=/srv/bin/health"), cluster.slurm_setting("HealthCheckInterval=1"):
        wait_until(lambda: is_drained(cluster, "slurm", "node2"), "the drain")
        wait_until(cluster.file("/tmp/checked", "node1").exists, "the check of node1")
    assert not is_drained(cluster, "slurm", "node1")
    assert f"orphan of job {job}" in node(cluster, "slurm", "node2")["reason"]
    sweep(cluster, "slurm")
    wait_until(lambda: not left(cluster), "the sessions to close")
    assert node(cluster, "slurm", "node2", "--resume")["resumed"]


HOLDER = """
import multiprocessing.resource_tracker, time
from multiprocessing.shared_memory import SharedMemory
multiprocessing.resource_tracker.register = lambda *_: None
scratch, hers = SharedMemory(create=True, size=4096), SharedMemory("dataset", create=True, size=1 << 20)
print("ready", flush=True)
time.sleep(600)
"""


@pytest.mark.parametrize("front", ["cleanup", "sweep", "epilog"])
def test_shared_memory_of_a_library_goes_and_a_users_own_files_stay(cluster, front):
    cluster.write("/srv/bin/holder.py", HOLDER)
    results = (
        "export PMIX_SERVER_TMPDIR=/tmp/ompi.$SLURM_JOB_ID; mkdir $PMIX_SERVER_TMPDIR; date >$PMIX_SERVER_TMPDIR/out"
    )
    job = serial(cluster, "slurm", f"{results}; setsid -f /usr/bin/python3 /srv/bin/holder.py")
    cluster.wait_for_output("slurm", job, times=2)
    (scratch,) = (f"/dev/shm/{path.name}" for path in cluster.file("/dev/shm", "node1").glob("psm_*"))
    if front != "cleanup":
        cluster.delete("slurm", job)
    env = {"SLURM_SCRIPT_CONTEXT": "epilog_slurmd", "SLURM_JOB_ID": job, "SLURM_JOB_UID": "2001"}
    env["SLURM_CLUSTER_NAME"] = re.search(r"ClusterName=(\S+)", cluster.file("/etc/slurm/slurm.conf").read_text())[1]
    run = {
        "cleanup": lambda *more: clean(cluster, "slurm", job, *more),
        "sweep": lambda *more: sweep(cluster, "slurm", *more),
        "epilog": lambda *more: cluster.jobwarden("epilog", *more, host="node1", env=env),
    }[front]
    for arguments, word in ((["--dry-run"], "would remove"), ([], "removed")):
        assert cluster.file(scratch, "node1").exists()
        assert {row["path"]: (row["result"], row["size_bytes"]) for row in run(*arguments)["files"]} == {
            scratch: (word, 4096),
            "/dev/shm/dataset": ("kept: no MPI or known library made it", 1 << 20),
            f"/tmp/ompi.{job}": ("kept: it holds out, which no MPI made", None),
        }
    assert not cluster.file(scratch, "node1").exists()
    assert cluster.file(f"/tmp/ompi.{job}/out", "node1").exists()
    cluster.file("/dev/shm/dataset", "node1").unlink()
