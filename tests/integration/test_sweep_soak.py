"""Jobs start, finish, suspend, requeue and leak while sweeps run back to back. SOAK_SECONDS makes it longer."""

import json
import os
import random
import threading
import time

from tests.integration.cleaning import left
from tests.integration.sweeping import sweep
from tests.lab.cluster import wait_until

SECONDS = float(os.environ.get("SOAK_SECONDS", 15))
# Each run leaves a helper on every node, with no evidence but its variables. Should one be sent TERM, it asks the
# run's own script, which the scheduler ends with the run, whether it is still there.
HELPER = """#!/bin/bash
trap 'if ! flock -sn "$1" true; then echo "$HOSTNAME $1" >>~/wrong; fi; exit' TERM
sleep 600 &
trap -- "kill $!" EXIT
wait
"""
JOB = """lock=$(mktemp -p ~)
exec 9>$lock; flock 9
variables=$(env | grep -E '^(JOB_ID|SGE_(JOB_SPOOL_DIR|TASK_ID)|SLURM_(JOB_?ID|RESTART_COUNT)|{more})=' | xargs)
for node in node{{1..4}}; do ssh -n $node "env $variables setsid -f helper $lock &>/dev/null" 9>&-; done
exec sleep {seconds}"""
UPSETS = {
    "gridengine": ["qdel {}", "qmod -sj {0}; sleep 0.5; qmod -usj {0}", "qmod -f -rj {}"],
    "slurm": [
        "scancel {}",
        "scontrol suspend {0}; sleep 0.5; scontrol resume {0}",
        "scontrol requeue {0}; sleep 1; scontrol update job={0} starttime=now",
    ],
    "pbs": ["qdel {}", "qsig -s suspend {0}; sleep 0.5; qsig -s resume {0}", "qrerun {}"],
}
UPSETS["torque"] = UPSETS["pbs"]
DELETE_ALICES = {"gridengine": "qdel -u alice", "slurm": "scancel -u alice"}


def test_no_live_process_is_lost_and_every_orphan_goes(cluster, scheduler):
    cluster.write("/srv/bin/helper", HELPER)
    cluster.run("rm -f wrong", user="alice")
    cluster.start_mpi(scheduler, "openmpi ssh daemon", user="bob")
    steady = left(cluster, "bob")
    chance, end, reports = random.Random(scheduler), time.monotonic() + SECONDS, []

    def ended_meanwhile():
        return sum(json.loads(report)["counts"]["ended"] for report in reports)

    def goes_on():
        """On a busy machine, the time may be up before a sweep has met an orphan."""
        return time.monotonic() < end + (0 if ended_meanwhile() else 60)

    def sweep_on():
        while goes_on():
            command = ["jobwarden", "sweep", "--json", "--scheduler", scheduler, "--min-age", "0", "--max-jobs", "999"]
            reports.append(cluster.run(command, check=False).stdout)

    sweeper = threading.Thread(target=sweep_on)
    sweeper.start()
    jobs = []
    while goes_on():
        rerunnable = ["-r", "y"] if scheduler == "gridengine" else []
        script = JOB.format(seconds=chance.choice([0, 1, 4, 6]), more="PBS_(JOBID|ENVIRONMENT|VERSION)")
        jobs.append(cluster.submit(scheduler, script, *rerunnable))
        time.sleep(0.7)
        cluster.run(chance.choice(UPSETS[scheduler]).format(chance.choice(jobs[-4:])), check=False)
    sweeper.join()

    cluster.run(DELETE_ALICES.get(scheduler, "qdel $(qselect -u alice)"), check=False)
    wait_until(lambda: len(cluster.queue(scheduler)) == 1, "the queue to empty")
    wait_until(lambda: sweep(cluster, scheduler, "--max-jobs", "999") and not left(cluster), "the last orphans", 20)
    assert not cluster.file("/home/alice/wrong").exists()
    assert left(cluster, "bob") == steady
    assert ended_meanwhile() > 0
    assert [report for report in map(json.loads, reports) if report["failed"]] == []
