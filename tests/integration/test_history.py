"""history, leaks, notices and the epilog's metrics, on real leaks."""

import json

import pytest

from tests.integration.cleaning import LEAK, clean, leak, left, places, ranks
from tests.integration.test_epilog_slurm import epilogs_variables
from tests.lab.cluster import wait_until

LAB = {"nodes": 2, "schedulers": "slurm"}
SETTINGS = {"notice_command": "/usr/bin/tee -a /tmp/notices", "epilog_metrics": "/tmp/epilog.prom"}


@pytest.fixture(autouse=True)
def site(cluster):
    for host in ["head", *cluster.nodes]:
        cluster.write("/etc/jobwarden/settings.json", json.dumps(SETTINGS), host, mode=0o644)
        cluster.run("rm -rf /var/log/jobwarden; : >/tmp/notices", host)


def notices(cluster, host="head"):
    return [json.loads(line) for line in cluster.file("/tmp/notices", host).read_text().splitlines()]


def test_each_user_learns_who_ended_her_processes_and_nothing_of_anyone_elses(cluster):
    alices = cluster.start_mpi("slurm", LEAK, nodes=2)
    remote = places(ranks(cluster, hosts=["node2"]))
    clean(cluster, "slurm", alices, "--reason", "ticket 4711", env={"SUDO_USER": "carol"})
    bobs = cluster.submit(
        "slurm", "setsid -f sleep 600; until pgrep -fx 'sleep 600'; do :; done", "-w", "node1", user="bob"
    )
    wait_until(lambda: bobs not in cluster.queue("slurm"), "bob's job to end")
    cluster.run(["jobwarden", "epilog"], "node1", env={**epilogs_variables(cluster, bobs), "SLURM_JOB_UID": "2002"})

    everything = cluster.jobwarden("history")["entries"]
    assert {(row["job"], row["user"], row["by"], row["reason"]) for row in everything if row["job"]} == {
        (alices, "alice", "root (sudo from carol)", "ticket 4711"),
        (bobs, "bob", "the epilog", None),
    }
    signals = [(row["host"], row["pid"]) for row in everything if row["signal"] == "TERM"]
    assert remote <= set(signals) and len(signals) == len(set(signals))
    for user in ("alice", "bob", "carol"):
        assert cluster.jobwarden("history", user=user)["entries"] == [row for row in everything if row["user"] == user]
    readable = "grep -rhs 'sleep 600' /var/log/jobwarden/owners /var/log/jobwarden/signals.jsonl || :"
    assert [bool(cluster.run(readable, "node1", user).stdout) for user in ("bob", "alice")] == [True, False]

    by_user = {row["name"]: row["launches"] for row in cluster.jobwarden("leaks")["rows"]}
    assert by_user == {"alice": {"mpi over ssh": 1}, "bob": {"background": 1}}
    assert [row["name"] for row in cluster.jobwarden("leaks", "--by", "program", user="bob")["rows"]] == ["sleep"]
    told = [
        (each["job"], each["user"], each["via"], each["launch"])
        for each in notices(cluster) + notices(cluster, "node1")
    ]
    assert told == [(alices, "alice", "command", "mpi over ssh"), (bobs, "bob", "epilog", "background")]
    assert 'jobwarden_epilog_ended_total{node="node1"} 1\n' in cluster.file("/tmp/epilog.prom", "node1").read_text()


def test_trial_counts_a_leak_once_and_a_failing_notice_stops_nothing(cluster):
    job, leaked = leak(cluster, "slurm", nodes=2)
    sweep, timer = ["sweep", "--min-age", "0", "--grace", "0.5"], {"JOBWARDEN_VIA": "timer"}
    cluster.jobwarden(*sweep, "--dry-run")
    assert not cluster.file("/var/log/jobwarden/leaks.jsonl").exists()
    for _ in range(2):
        cluster.jobwarden(*sweep, "--dry-run", "--prometheus", "/tmp/sweep.prom", env=timer)
    (row,) = cluster.jobwarden("leaks")["rows"]
    assert (row["name"], row["jobs"], row["processes"], row["not_ended"]) == ("alice", 1, len(leaked), len(leaked))
    assert (row["launches"], notices(cluster)) == ({"mpi over ssh": 1}, [])
    assert 'jobwarden_sweep_node_orphans_left{node="node2"} 1\n' in cluster.file("/tmp/sweep.prom").read_text()
    logged = [json.loads(line) for line in cluster.file("/var/log/jobwarden/leaks.jsonl").read_text().splitlines()]
    assert len(logged) == 2 and logged[0]["job_ended"] == logged[1]["job_ended"] > 0

    cluster.write("/etc/jobwarden/settings.json", '{"notice_command": "false"}', mode=0o644)
    assert (
        f"notice_command failed for job {job} of alice: exit status 1" in cluster.jobwarden(*sweep, env=timer)["notes"]
    )
    assert left(cluster) == set()

    tasks = [
        {"jobwarden.hpc.history_info": {"job": job, "report": "/tmp/history.json"}},
        {"jobwarden.hpc.leak_info": {"by": "node", "html": "/tmp/leaks.html", "report": "/tmp/leaks.json"}},
    ]
    play = {"hosts": "localhost", "gather_facts": False, "tasks": tasks}
    cluster.playbook(cluster.write("/tmp/views.yml", json.dumps([play]), mode=0o644))
    history, leaks = (json.loads(cluster.file(f"/tmp/{name}.json").read_text()) for name in ("history", "leaks"))
    assert history["entries"] == cluster.jobwarden("history", "--job", job)["entries"]
    assert {row["by"] for row in history["entries"]} == {"the timer"}
    assert [(row["name"], row["processes"], row["not_ended"]) for row in leaks["rows"]] == [("node2", len(leaked), 0)]
    assert "node2" in cluster.file("/tmp/leaks.html").read_text()

    with cluster.cut_off("node2"):
        partial = cluster.jobwarden("history", "--job", job, "--deadline", "3", status=1)
    assert ("node2" in partial["hosts"]["unreachable"], len(partial["entries"])) == (True, len(history["entries"]))
