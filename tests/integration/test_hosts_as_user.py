"""A user's look at her job must do no harm, on nodes with logind's RemoveIPC, pam_slurm_adopt and OpenSSH 10."""

import pytest

from tests.integration.cleaning import ON_NODE1, job_variables, left, plant, serial
from tests.lab.cluster import wait_until

LAB = {"release": "current", "nodes": 2, "schedulers": "slurm", "pam": "both"}


def logins_of_alice(cluster, host):
    return cluster.run("journalctl -u ssh | grep -c alice", host, check=False).stdout.strip()


def test_looking_costs_no_shared_memory_and_knocks_nowhere(cluster):
    rubbish = plant(cluster, "orphan", "node1", env=job_variables("slurm", "9999"))
    cluster.write("/etc/systemd/logind.conf.d/prompt.conf", "[Login]\nUserStopDelaySec=0\n", "node1", mode=0o644)
    cluster.run("systemctl restart systemd-logind", "node1")
    rank = "touch /dev/shm/data; echo ready; exec sleep 600"
    job = cluster.submit("slurm", f"srun --mpi=pmi2 sh -c '{rank}'", *ON_NODE1["slurm"])
    cluster.wait_for_output("slurm", job)
    before = left(cluster) - {rubbish}

    result = cluster.jobwarden("ranks", "--sample=0", user="alice")
    assert [(row["job"], row["host"], row["program"]) for row in result["ranks"]] == [(job, "node1", "sleep")]
    assert "node2: you have no job there, so only root can look." in result["notes"]
    assert "sleep" in cluster.run("pps", user="alice").stdout
    assert "1 of 1" in cluster.run("jobwarden doctor", user="alice", check=False).stdout
    assert [node["host"] for node in cluster.jobwarden("status", user="alice")["nodes"]] == ["node1"]
    assert cluster.jobwarden("cleanup", "--dry-run", job, user="alice")["hosts"]["reached"] == ["node1"]

    cluster.jobwarden("cleanup", "--hosts", "node1", "9999", user="alice")
    assert rubbish not in left(cluster)

    assert [logins_of_alice(cluster, host) for host in cluster.nodes] == ["0", "0"]
    wait_until(lambda: left(cluster) == before, "our steps to end")
    data = cluster.file("/dev/shm/data", "node1")
    assert data.exists()
    cluster.run("ssh node1 true", user="alice")
    wait_until(lambda: not data.exists(), "a plain login to show that the danger is real")


def test_user_whom_only_pam_slurm_adopt_refuses_can_delete_her_job(cluster):
    job = serial(cluster, "slurm")
    cluster.run(f"scontrol requeuehold {job}")
    wait_until(lambda: cluster.queue("slurm")[job] == "PD", "the job to wait again")
    result = cluster.jobwarden("cleanup", job, user="alice", status=1)
    assert (result["jobs"][0]["deleted"], "no active jobs" in result["msg"]) == (True, True)


@pytest.mark.slow
def test_refusal_after_refusal_does_not_lock_the_head_out(cluster):
    for transport in ("openssh", "paramiko") * 3:
        result = cluster.jobwarden("cleanup", "--dry-run", "--transport", transport, "7001", user="alice", status=1)
        assert (result["hosts"]["failed"], "no active jobs" in result["msg"]) == (cluster.nodes, True)
    cluster.run("ssh node2 true")
    cluster.run("for _ in 1 2 3 4 5; do ssh node2 true; done", user="alice", check=False)
    assert cluster.run("ssh node2 true", check=False).returncode == 255  # so the danger is real
