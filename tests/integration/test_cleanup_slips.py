"""A slip at the command line destroys nothing, and once anything has changed, every way out reports it."""

import json
import signal
import subprocess

from tests.integration.cleaning import LEAK, clean, job_variables, left, ranks, serial
from tests.integration.sweeping import sweep
from tests.lab.cluster import wait_until

LAB = {"nodes": 2, "schedulers": "slurm"}
SLIPS = {
    "jobwarden cleanup --owner alice $EMPTY": "add --all",
    'jobwarden cleanup --owner alice "$EMPTY"': "empty",
    "jobwarden cleanup --all": "name that user",
    "jobwarden cleanup --all --owner alice {alices}": "not both",
    "jobwarden cleanup --wait {bobs} {alices}": "--wait-timeout {bobs}",
    "jobwarden cleanup --wait {bobs} --all --owner bob": "not both",
    "jobwarden cleanup --dry {alices}": "unrecognized",
    "cdel $EMPTY": "usage",
    'cdel -u alice ""': "empty",
    'cdel -u "$EMPTY"': "usage",
    "ugcancel $EMPTY": "usage",
}


def on_a_terminal(cluster, command, answer):
    return cluster.run(["script", "-qec", command, "/dev/null"], stdin=answer + "\n", check=False)


def test_slips_destroy_nothing(cluster):
    ids = {"alices": serial(cluster, "slurm"), "bobs": serial(cluster, "slurm", user="bob")}
    before = left(cluster), left(cluster, "bob"), cluster.queue("slurm")
    for command, complaint in SLIPS.items():
        done = cluster.run(command.format(**ids), check=False)
        assert (done.returncode, complaint.format(**ids) in done.stderr) == (2, True), (command, done.stderr)
    assert "would be deleted" in cluster.run(["jobwarden", "cleanup", "--check", ids["alices"]]).stdout
    for command in ("jobwarden cleanup --all -u alice", "jobwarden cleanup {alices},{bobs}", "cdel {alices} {bobs}"):
        done = on_a_terminal(cluster, command.format(**ids), "")
        assert (done.returncode, f"slurm job {ids['alices']} (alice" in done.stdout) == (1, True), done.stdout
    assert (left(cluster), left(cluster, "bob"), cluster.queue("slurm")) == before

    assert on_a_terminal(cluster, "jobwarden cleanup --wait --all -u alice", "y").returncode == 0
    assert "[y/N]" not in on_a_terminal(cluster, "jobwarden cleanup --wait --yes --all -u bob", "").stdout
    assert cluster.queue("slurm") == {}


def test_job_that_went_is_cleaned_when_the_scheduler_refuses_another(cluster):
    kept = serial(cluster, "slurm", user="bob")
    job = cluster.start_mpi("slurm", LEAK, nodes=2)
    bobs = left(cluster, "bob")
    refuses = f"#!/bin/sh\n/usr/bin/scancel {job}\necho 'scancel: error: Access denied' >&2\nexit 1\n"
    with cluster.temporary("/srv/bin/scancel", refuses):
        result = clean(cluster, "slurm", job, kept, status=1)
    assert ([each["deleted"] for each in result["jobs"]], result["changed"]) == ([True, False], True)
    assert f"Job {kept} was not deleted" in result["msg"]
    assert (left(cluster), left(cluster, "bob")) == (set(), bobs)


def test_ctrl_c_in_the_grace_says_what_is_done_and_what_goes_on(cluster):
    deaf = 'trap "touch /tmp/warned" TERM; echo ready; while :; do sleep 0.1; done 2>/dev/null'
    job = cluster.submit("slurm", f"ssh -n node2 '{deaf}'", "-w", "node[1-2]", nodes=2)
    cluster.wait_for_output("slurm", job)
    command = f"echo $$ >/tmp/pid; exec jobwarden cleanup --json --grace 60 --reason 'ticket 12' {job}"
    running = cluster.spawn(command, stdout=subprocess.PIPE)
    wait_until(cluster.file("/tmp/warned", "node2").exists, "the first signal")
    cluster.run(f"kill -{int(signal.SIGINT)} $(cat /tmp/pid)")
    result = json.loads(running.communicate()[0])
    assert (running.returncode, result["changed"], result["jobs"][0]["deleted"]) == (130, True, True)
    assert "node2" in result["msg"] or "node[1-2]" in result["msg"]
    entries = [json.loads(line) for line in cluster.file("/var/log/jobwarden/audit.jsonl").read_text().splitlines()]
    (entry,) = [each for each in entries if (each["event"], each["host"]) == ("interrupt", "node2")]
    assert entry["pids"]
    assert entry["reason"] == "ticket 12"


def test_id_that_nothing_knows_is_not_called_clean_and_a_failed_query_says_why(cluster):
    result = clean(cluster, "slurm", "987654")
    assert (result["jobs"][0]["found"], "No leftovers" in result["summary"]) == (False, False)
    assert "nothing of that id was found" in result["summary"]
    done = cluster.run(["jobwarden", "sweep", "--query", "processes", "--exempt-user", "nemo"], check=False)
    assert (done.returncode, done.stdout, "'nemo' is not known" in done.stderr) == (1, "[]\n", True)


def test_real_run_does_what_its_dry_run_said(cluster):
    """An orphan below a stray is ended, and a child on a terminal, which only variables tie to the job, is not."""
    variables = " ".join(f"{name}={value}" for name, value in job_variables("slurm", "7001").items())
    cluster.run(f"setsid -f sh -c '{variables} sleep 601; echo done' &>/dev/null </dev/null", "node1", "alice")
    with_terminal = "import os, pty, time; pid, fd = pty.fork(); pid or os.execlp('nohup', 'nohup', 'sleep', '602')"
    script = cluster.write("/srv/bin/with-terminal", f"#!/usr/bin/python3\n{with_terminal}\ntime.sleep(600)\n")
    cluster.run(f"{variables} setsid -f {script} &>/dev/null </dev/null", "node1", "alice")
    wait_until(lambda: len(cluster.processes("alice", "^sleep 60[12]")) == 2, "both children")

    def verdicts(result):
        return {
            row["command"]: (row["verdict"], row["result"].replace("would end", "ended")) for row in result["processes"]
        }

    planned = verdicts(sweep(cluster, "slurm", "--dry-run"))
    assert (planned["sleep 601"], planned["sleep 602"]) == (("member", "ended"), ("spared", "left"))
    done = verdicts(sweep(cluster, "slurm"))
    assert (done["sleep 601"], done.get("sleep 602", ("", "left"))[1]) == (("member", "ended"), "left")
    assert cluster.processes("alice", "^sleep 60[12]") == cluster.processes("alice", "^sleep 602") != set()


def test_whole_chain_of_evidence_is_shown(cluster):
    job = cluster.start_mpi("slurm", "openmpi selfssh plain", "-w", "node[1-2]", nodes=2)
    (rank,) = ranks(cluster, hosts=["node2"])
    shown = cluster.run(["jobwarden", "cleanup", "-nv", job]).stdout
    (line,) = [line for line in shown.splitlines() if f": pid {rank.pid} on node2 <- " in line]
    assert " <- ssh from pid " in line
    assert line.endswith(f" on node1 <- step daemon of job {job}")
