"""Record what installed servers reply, for the tests that run without them: `python -m tests.lab.record SERVER...`.

Each file in tests/recorded has the server's version, the id of each kind of job, and the reply to each command.
"""

import json
import os
import re
import sys

from tests.lab import maui_queue, servers
from tests.lab.cluster import ROOT, wait_until

DIRECTORY = ROOT / "tests/recorded"
ODD = "a\nJob Id: x\n    job_state = F\n</Job></Data>&\x01"
SIZES = {
    "openpbs": {"two": "-l select=2:ncpus=2 -l place=scatter", "large": "-l select=2:ncpus=12", "array": "-J"},
    "torque": {"two": "-l nodes=2:ppn=2", "large": "-l nodes=2:ppn=12", "array": "-t"},
}


class Recording:
    def __init__(self, cluster):
        self.cluster, self.jobs, self.replies = cluster, {}, {}

    def submit(self, kind, command):
        self.jobs[kind] = re.search(r"\d+(\[\])?", self.cluster.run(command, user="alice").stdout)[0]
        return self.jobs[kind]

    def record(self, command, label=None, **where):
        done = self.cluster.run(command, check=False, env={"TZ": "UTC"}, **where)
        self.keep(label or command, done.stdout, done.stderr, done.returncode)

    def keep(self, label, stdout, stderr="", status=0):
        """What says only where this machine keeps things, or which it is, is left out."""
        kernel = os.uname()
        stdout = stdout.replace(self.cluster.path, "/usr/bin:/bin").replace(f"{kernel.release} {kernel.version}", "6.1")
        self.replies[label] = {"status": status, "stdout": stdout.splitlines(keepends=True), "stderr": stderr}


def pbs_server(recording, name):
    cluster, submit, record = recording.cluster, recording.submit, recording.record
    scheduler, sizes = cluster.schedulers[0], SIZES[name]

    def reach(job, state):
        wait_until(lambda: cluster.queue(scheduler).get(job) == state, f"job {job} to be {state}")

    reach(submit("running", f"qsub -N running {sizes['two']} -l walltime=1:00:00 <<<'sleep 600'"), "R")
    for kind in ("requeued", "requeued and deleted", "deleted"):
        reach(submit(kind, "qsub <<<'sleep 600'"), "R")
    cluster.run(["qdel", recording.jobs["deleted"]])
    reach(submit("failed", "qsub <<<'exit 3'"), None)
    reach(submit("out of time", "qsub -l walltime=1 <<<'sleep 600'"), None)
    cluster.run(["qmgr", "-c", "set server scheduling = false"])
    for kind in ("requeued", "requeued and deleted"):
        cluster.run(["qrerun", recording.jobs[kind]])
        reach(recording.jobs[kind], "Q")
    cluster.run(["qdel", recording.jobs["requeued and deleted"]])
    submit("large", f"qsub {sizes['large']} <<<true")
    submit("held array", f"qsub -h {sizes['array']} 1-2 <<<true")
    submit("dependent", "qsub -W depend=afterok:{running},afterany:{large} <<<true".format_map(recording.jobs))
    submit("odd", ["sh", "-c", 'echo true | qsub -A "$0"', ODD])
    queue = "workq" if name == "openpbs" else "batch"
    cluster.run(["qmgr", "-c", f"set queue {queue} kill_delay = 60"])

    listing = "qstat -f -w -t" if name == "openpbs" else "qstat -x -t"
    for command in ("qstat --version", "qstat -B -f", "qstat -Q -f", listing):
        record(command)
    record("pbsnodes -av" if name == "openpbs" else "pbsnodes -x")
    record("qsub -q nowhere <<<true", "unknown queue", user="alice")
    if name == "openpbs":
        over = [recording.jobs[kind] for kind in ("failed", "deleted", "out of time", "requeued and deleted")]
        record(f"{listing} -x {' '.join(over)} 99999", "history with an unknown id")
    cluster.run(["qmgr", "-c", "set server query_other_jobs = false"])
    for label, command in (("server", "qstat -B -f"), ("listing", listing), ("job", "qstat 0")):
        record(command, f"hidden {label}", host="node1")


def maui(recording, _):
    maui_queue.fill(recording.cluster)
    for rules in maui_queue.RULES:
        recording.keep(f"diagnose -p, {rules}", maui_queue.diagnose(recording.cluster, rules))
    for command in ("diagnose --version", "qstat -x -t", "pbsnodes -x"):
        recording.record(command)


def volclava(recording, _):
    cluster = recording.cluster
    requeued = recording.submit("requeued", "bsub -o /dev/null sleep 600")
    array = recording.submit("array", "bsub -o /dev/null -J 'a[1-2]' sleep 600")
    wait_until(lambda: cluster.run("bjobs -u all -r", check=False).stdout.count("RUN") == 3, "the jobs")
    cluster.run(f"brequeue -u all -H {requeued}")
    wait_until(lambda: cluster.queue("lsf").get(requeued) == "PSUSP", "the requeue")
    recording.record(f"bhist -l {requeued} {array}", "bhist")
    recording.record(f"bkill {array}", "bkill of an array")
    for command in ("bjobs -V", "bhosts -w", "bparams -l"):
        recording.record(command)


def main():
    for name in sys.argv[1:]:
        with servers.cluster_with(name, nodes=2) as cluster:
            recording = Recording(cluster)
            {"maui": maui, "volclava": volclava}.get(name, pbs_server)(recording, name)
        DIRECTORY.mkdir(exist_ok=True)
        document = {"jobs": recording.jobs, "replies": recording.replies}
        (DIRECTORY / f"{name}.json").write_text(json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    main()
