"""A slip at the command line destroys nothing, and once anything has changed, every way out reports it."""

import json
import re
import signal
import subprocess

import pytest

from tests.integration.cleaning import LEAK, clean, job_variables, left, ranks, serial
from tests.integration.sweeping import sweep
from tests.lab.cluster import ROOT, wait_until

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
    of_both = ("jobwarden cleanup {alices},{bobs}", "cdel {alices} {bobs}", "ugcancel {alices} {bobs}")
    for command in ("jobwarden cleanup --all -u alice", *of_both):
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


def test_ugcancel_reports_the_job_that_went_when_the_scheduler_refuses_another(cluster):
    job, kept = serial(cluster, "slurm"), serial(cluster, "slurm")
    refuses = f"#!/bin/sh\n/usr/bin/scancel {job}\necho 'scancel: error: Access denied' >&2\nexit 1\n"
    with cluster.temporary("/srv/bin/scancel", refuses):
        done = cluster.run(["ugcancel", job, kept], check=False)
    assert (done.returncode, f"Job {kept} was not deleted" in done.stderr) == (1, True)
    assert re.search(rf"job {job} .*; deleted", done.stdout)


def interrupted(cluster, command):
    """Start a cleanup of a job that ignores TERM, and press Ctrl-C in the grace."""
    deaf = 'trap "touch /tmp/warned" TERM; echo ready; while :; do sleep 0.1; done 2>/dev/null'
    job = cluster.submit("slurm", f"ssh -n node2 '{deaf}'", "-w", "node[1-2]", nodes=2)
    cluster.wait_for_output("slurm", job)
    cluster.run(["rm", "-f", "/tmp/warned"], "node2")
    running = cluster.spawn(f"echo $$ >/tmp/pid; exec {command.format(job=job)}", stdout=subprocess.PIPE)
    wait_until(cluster.file("/tmp/warned", "node2").exists, "the first signal")
    cluster.run(f"kill -{int(signal.SIGINT)} $(cat /tmp/pid)")
    output = running.communicate()[0]
    return running.returncode, output


def assert_interruption_is_reported(cluster, result, reason):
    assert (result["interrupted"], result["changed"], result["jobs"][0]["deleted"]) == (True, True, True)
    assert "node2" in result["msg"] or "node[1-2]" in result["msg"]
    entries = [json.loads(line) for line in cluster.file("/var/log/jobwarden/audit.jsonl").read_text().splitlines()]
    (entry,) = [e for e in entries if (e["event"], e["host"], e.get("reason")) == ("interrupt", "node2", reason)]
    assert entry["pids"]


def test_ctrl_c_in_the_grace_says_what_is_done_and_what_goes_on(cluster):
    status, output = interrupted(cluster, "jobwarden cleanup --json --grace 60 --reason 'ticket 12' {job}")
    assert status == 130
    assert_interruption_is_reported(cluster, json.loads(output), "ticket 12")


def test_ctrl_c_in_the_playbook_is_logged_and_leaves_the_report(cluster):
    variables = "job={job} grace=60 reason=ticket13 report=/tmp/report.json"
    status, _ = interrupted(cluster, f"ansible-playbook {ROOT}/playbooks/cleanup_job.yml -e '{variables}'")
    assert status != 0
    assert_interruption_is_reported(cluster, json.loads(cluster.file("/tmp/report.json").read_text()), "ticket13")


def test_playbooks_table_fits_a_terminal_and_has_colour(cluster):
    job = serial(cluster, "slurm", f"(exec -a {'long' * 15} sleep 600) &")
    command = f"stty cols 80; ansible-playbook {ROOT}/playbooks/cleanup_job.yml --check -e job={job}"
    shown = on_a_terminal(cluster, f"export TERM=xterm; {command}", "").stdout
    rows = [row for row in shown.splitlines() if row.startswith("node1 ") and "would end" in row]
    assert rows
    assert all("\x1b[33mwould end" in row and len(re.sub("\x1b.*?m", "", row)) <= 80 for row in rows)


@pytest.mark.parametrize("command", ["status", "doctor", "pause --off"])
def test_query_hides_no_reason_for_a_failure(cluster, command):
    done = cluster.run(f"jobwarden {command} --hosts node1 --python /no/python --query version", check=False)
    assert (done.returncode, done.stdout, "node1" in done.stderr) == (1, "1\n", True), done.stderr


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
