"""When a sweep must end nothing, when it must fail, and what it writes."""

import json
import re

import pytest

from tests.integration.cleaning import LEAK, hosts_of, job_variables, leak, left, plant, recap
from tests.integration.sweeping import sweep
from tests.lab.cluster import wait_until

pytestmark = pytest.mark.on("classic", "current")
CURRENT = pytest.mark.on("current", "classic")  # for what depends on Slurm's own answers

LIST = {"gridengine": "qstat", "slurm": "squeue"}
INVENTORY = "[head]\nhead ansible_connection=local\n[compute]\nnode[1:4]\n"
# A listing of everything is the one that does not ask by id.
BROKEN = {
    "fails": "exit 1",
    "hangs": "exec sleep 60",
    "complains": 'echo "error: Invalid user" >&2; exec {real} "$@"',
    "is cut short": '{real} "$@" | head -c -9',
    "leaves jobs out": 'case "$*" in *" -j "* | *--jobs*) exec {real} "$@"; esac; exec {real} "$@" {hide}',
}


@pytest.mark.parametrize("fault", BROKEN)
def test_listing_that_may_be_wrong_ends_nothing(cluster, scheduler, fault):
    cluster.start_mpi(scheduler, LEAK)
    plant(cluster, "orphan", env=job_variables(scheduler, "7001"))
    before = left(cluster)
    hide = "-s p" if scheduler == "gridengine" else "--states=pending"
    stand_in = "#!/bin/sh\n" + BROKEN[fault].format(real=f"/usr/bin/{LIST[scheduler]}", hide=hide) + "\n"
    with cluster.temporary(f"/srv/bin/{LIST[scheduler]}", stand_in):
        result = sweep(
            cluster, scheduler, "--strays", "kill", "--deadline", "4" if fault == "hangs" else "30", status=1
        )
    assert "Nothing was ended" in result["msg"]
    assert left(cluster) == before


@CURRENT
def test_live_step_daemon_outranks_a_listing_that_denies_its_job(cluster):
    cluster.start_mpi("slurm", LEAK)
    before = left(cluster)
    with cluster.temporary("/srv/bin/squeue", "#!/bin/sh\n"):
        # A step daemon fails the sweep of its own host. Only the current cluster has one on each of a job's nodes.
        for hosts, status in (("node[1-4]", 1), ("node3", int(cluster.release == "current"))):
            assert not sweep(cluster, "slurm", "--hosts", hosts, "--strays", "kill", status=status)["changed"]
    assert left(cluster) == before


def test_stopped_scheduler_ends_nothing(cluster):
    orphan = plant(cluster, "orphan", env=job_variables("gridengine", "7001"))
    cluster.run("qconf -km; while pgrep -x sge_qmaster; do sleep 0.1; done")
    try:
        assert "qconf failed" in sweep(cluster, "gridengine", status=1)["msg"]
    finally:
        cluster.run("sge_qmaster </dev/null &>/dev/null; until qconf -sel; do sleep 0.1; done")
    assert left(cluster) == {orphan}


@CURRENT
def test_hidden_partition_and_private_data_hide_nothing_or_stop_the_sweep(cluster):
    cluster.start_mpi("slurm", LEAK)
    before = left(cluster)
    with cluster.slurm_setting("PartitionName=batch Nodes=ALL Default=YES Hidden=YES"):
        assert cluster.run(["squeue", "-h"], user="alice").stdout == ""
        own = sweep(cluster, "slurm", "--owner", "alice", user="alice")
        assert (own["counts"]["hosts_reached"], own["processes"]) == (4, [])
    with cluster.slurm_setting("PrivateData=jobs"):
        assert sweep(cluster, "slurm", env={"SQUEUE_PARTITION": "none"})["processes"] == []
        assert "hides other users' jobs" in sweep(cluster, "slurm", "--owner", "alice", user="alice", status=1)["msg"]
    assert left(cluster) == before


@pytest.mark.on("classic")  # configless nodes have no slurm.conf to edit
def test_node_of_another_cluster_is_left_alone(cluster):
    theirs, _ = (plant(cluster, "x", host, env=job_variables("slurm", "7001")) for host in ("node1", "node2"))
    conf = cluster.file("/etc/slurm/slurm.conf", "node1")
    original = conf.read_text()
    conf.write_text(re.sub("ClusterName=.*", "ClusterName=theirs", original))
    try:
        result = sweep(cluster, "slurm", "--hosts", "node[1-2],head", status=1)
    finally:
        conf.write_text(original)
    assert result["hosts"]["foreign"] == result["hosts"]["failed"] == ["head", "node1"]
    assert left(cluster) == {theirs}


def test_too_many_orphaned_jobs_end_nothing(cluster):
    orphans = {plant(cluster, f"x{n}", env=job_variables("slurm", str(7000 + n))) for n in range(3)}
    assert "more than max_jobs (2)" in sweep(cluster, "slurm", "--max-jobs", "2", status=1)["msg"]
    assert left(cluster) == orphans
    sweep(cluster, "slurm", "--max-jobs", "3")
    assert left(cluster) == set()


def test_pause_file_stops_unattended_killing_on_the_head_or_on_one_node(cluster):
    first, second = (plant(cluster, "x", host, env=job_variables("slurm", "7001")) for host in ("node1", "node2"))
    with cluster.temporary("/etc/jobwarden/pause", ""):
        result = sweep(cluster, "slurm")
        assert (result["changed"], result["counts"]["orphans"]) == (False, 2)
        cluster.playbook("cleanup_job", job="7001", scheduler="slurm", leftovers_only=True, unattended=True)
    assert left(cluster) == {first, second}
    with cluster.temporary("/etc/jobwarden/pause", "", host="node1"):
        sweep(cluster, "slurm")
    assert left(cluster) == {first}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{"exempt_users": ["alice"], "exempt_users": ["bob"]}', "exempt_users is given twice"),
        ('{"exempt_groups": ["alic"]}', "exempt group 'alic'"),
    ],
)
def test_exemption_that_would_be_lost_ends_nothing(cluster, text, complaint):
    orphan = plant(cluster, "x", env=job_variables("slurm", "7001"))
    with cluster.temporary("/etc/jobwarden/settings.json", text, mode=0o644):
        done = cluster.run(["jobwarden", "sweep", "--scheduler=slurm", "--min-age=0"], check=False)
    assert (done.returncode, complaint in done.stdout + done.stderr) == (1, True), done.stderr
    assert left(cluster) == {orphan}


def test_back_end_that_is_not_proven_only_reports_unless_trusted(cluster):
    orphan = plant(cluster, "x", env=job_variables("slurm", "7001"))
    unproven = """import sys
from ansible_collections.jobwarden.hpc.plugins.module_utils.cli.main import main
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.slurm import Slurm
Slurm.proven = False
main(["sweep", "--scheduler", "slurm", "--min-age", "0", *sys.argv[1:]])"""
    assert "without trust_unproven" in cluster.run(["python", "-c", unproven]).stdout
    assert left(cluster) == {orphan}
    cluster.run(["python", "-c", unproven, "--trust-unproven"])
    assert left(cluster) == set()


@CURRENT
def test_scheduler_is_asked_as_often_for_one_host_as_for_all_and_never_to_delete(cluster, scheduler):
    counter = '#!/bin/sh\necho "${0##*/}" >>/tmp/calls\nexec "/usr/bin/${0##*/}" "$@"\n'
    commands = ("qstat", "qconf", "qdel", "squeue", "sinfo", "scontrol", "scancel")
    calls = []
    for hosts in (cluster.nodes[:1], cluster.nodes):
        for number, host in enumerate(hosts):
            plant(cluster, "x", host, env=job_variables(scheduler, str(7000 + number)))
        for command in commands:
            cluster.write(f"/tmp/counted/{command}", counter)
        sweep(cluster, scheduler, "--hosts", ",".join(hosts), env={"PATH": f"/tmp/counted:{cluster.path}"})
        calls.append(sorted(cluster.run("cat /tmp/calls; rm /tmp/calls").stdout.split()))
    assert calls[0] == calls[1]
    assert len(calls[0]) <= 4
    assert not {"qdel", "scancel"} & set(calls[0])


@CURRENT
def test_stuck_job_is_reported_and_its_processes_are_left(cluster):
    with cluster.epilog_hangs("node3"):  # first, since the nodes take up the setting after scontrol has returned
        job = cluster.start_mpi("slurm", LEAK)
        cluster.run(["scancel", job])
        wait_until(lambda: hosts_of(cluster, "slurm", job) == ["node3"], "the other nodes to complete")
        result = sweep(cluster, "slurm")
    assert result["stuck"] == [{"job": job, "owner": "alice", "state": "COMPLETING", "held_by": ["node3"]}]
    assert not result["changed"]


@CURRENT
def test_unreachable_share_decides_whether_the_sweep_fails(cluster):
    _, leaked = leak(cluster, "slurm")
    with cluster.cut_off("node4"):
        result = sweep(cluster, "slurm", "--deadline", "4", status=1)
        assert (result["hosts"]["reached"], result["hosts"]["unreachable"]) == (cluster.nodes[:3], ["node4"])
        tolerant = cluster.playbook("sweep_orphans", scheduler="slurm", deadline=4, max_unreachable=25).stdout
    assert "node4: " in tolerant
    assert left(cluster) == {process for process in leaked if process.host == "node4"}


def play(cluster, *options, inventory=INVENTORY, **more):
    hosts = cluster.write("/tmp/hosts.ini", inventory, mode=0o644)
    return cluster.playbook("sweep_orphans", "-i", hosts, *options, scheduler="slurm", min_age=0, **more)


@pytest.mark.parametrize(("limit", "inventory"), [("head", INVENTORY), ("all", "[compute]\nelsewhere\n")])
def test_no_hosts_matched_is_a_failure(cluster, limit, inventory):
    done = play(cluster, "--limit", limit, inventory=inventory, check=False)
    assert done.returncode != 0
    assert "none of slurm's hosts matched" in done.stdout


def test_playbook_sweeps_a_slice_and_writes_every_output(cluster):
    job, leaked = leak(cluster, "slurm")
    plant(cluster, "<script>{{6\\*7}}", "node2", command='exec -a "<script>{{6*7}}" sleep 600')
    files = {"report": "/tmp/sweep.json", "prometheus": "/tmp/sweep.prom", "html": "/tmp/sweep.html"}
    # As AWX slices it: the head is not in the inventory at all.
    stats = {"ANSIBLE_SHOW_CUSTOM_STATS": "1"}
    done = play(cluster, inventory="[compute]\nnode2\nnode3\n", scheduler_host="head", env=stats, **files).stdout
    assert left(cluster, hosts=["node3", "node4"]) == {process for process in leaked if process.host == "node4"}
    shown, _, artifacts = done.partition("CUSTOM STATS")
    assert {host for host, counts in recap(shown).items() if counts["changed"]} == {"localhost", "node2", "node3"}
    artifact = json.loads(artifacts[artifacts.index("{") :])["jobwarden_sweep"]
    assert (artifact["succeeded"], artifact["orphaned_jobs"], artifact["counts"]["ended"]) == (True, [job], 2)
    assert "script" not in artifacts

    report, metrics, page = (cluster.file(path).read_text() for path in files.values())
    assert json.loads(report).keys() == sweep(cluster, "slurm", "--dry-run").keys()
    assert {"jobwarden_sweep_success 1", "jobwarden_sweep_ended 2", "jobwarden_sweep_strays 1"} < set(
        metrics.split("\n")
    )
    assert "&lt;script&gt;{{6*7}}" in page
    assert not re.search(r"<script|<link|src=|https?://", page)


def test_sweep_that_cannot_start_still_tells_monitoring(cluster):
    files = ["--prometheus", "/tmp/failed.prom", "--html", "/tmp/failed.html"]
    assert cluster.run(["jobwarden", "sweep", *files], check=False).returncode == 2
    assert "jobwarden_sweep_success 0\n" in cluster.file("/tmp/failed.prom").read_text()
    assert "gridengine and slurm" in cluster.file("/tmp/failed.html").read_text()
