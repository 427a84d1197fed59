import time

from tests.integration.cleaning import recap
from tests.integration.deploying import JOBWARDEN, deploy, first_release
from tests.lab.cluster import Cluster

from .timing import Figure, duration, faster, under

# Timed on the node, so that entering it is not counted.
MEDIAN = """
import statistics, subprocess, sys, time
def once():
    start = time.perf_counter()
    subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start
print(1000 * statistics.median(once() for _ in range(31)))
"""
CROWD = "for _ in {1..500}; do setsid -f sleep 900; done &>/dev/null"
EPILOG = {
    "SLURM_SCRIPT_CONTEXT": "epilog_slurmd",
    "SLURM_JOB_ID": "7",
    "SLURM_JOB_UID": "2001",
    "SLURM_CLUSTER_NAME": "c",
}


def run(options):
    with Cluster(16, schedulers="slurm") as cluster:

        def play(playbook="deploy", **variables):
            start = time.perf_counter()
            options = {"playbook": playbook, "scheduler": "slurm", "jobwarden_enforce": True, **variables}
            said = deploy(cluster, "--forks", "17", env={"ANSIBLE_COLLECTIONS_PATH": "/none"}, **options).stdout
            return said, time.perf_counter() - start

        def median(*command, env=None):
            return float(cluster.run(["/usr/bin/python3", "-c", MEDIAN, *command], "node1", env=env).stdout)

        old = f"{first_release()}/playbooks/deploy.yml"
        old_first, old_again = play(old)[1], play(old)[1]
        play(old, state="absent")
        cluster.run("for host in head node{1..16}; do ssh $host rm -r /var/log/jobwarden; done")
        yield faster("deploy.yml on 16 nodes and a head, from nothing", play()[1], "0.1.0", old_first, 3)
        said, took = play()
        assert not any(counts["changed"] for counts in recap(said).values())
        yield faster("deploy.yml on 16 nodes and a head, nothing to change", took, "0.1.0", old_again, 1)

        start = time.perf_counter()
        cluster.run([JOBWARDEN, "pause"])
        yield Figure("`jobwarden pause`, 16 nodes", duration(time.perf_counter() - start))
        cluster.run([JOBWARDEN, "pause", "--off"])
        start = time.perf_counter()
        assert "node[1-16]" in cluster.run([JOBWARDEN, "status"], check=False).stdout
        yield Figure("`jobwarden status`, 16 nodes", duration(time.perf_counter() - start))

        yield under("Installed `jobwarden --version`", median(JOBWARDEN, "--version"), 40, "ms")
        # The script hides failures, and a failure would be quick.
        assert "left nothing" in cluster.run([JOBWARDEN, "epilog"], "node1", env=EPILOG).stdout
        yield under("Epilog, nothing leaked", median("/etc/jobwarden/epilog-slurm", env=EPILOG), 100, "ms")
        cluster.run(CROWD, "node1", "bob")
        yield under("Epilog, beside 500 other processes", median("/etc/jobwarden/epilog-slurm", env=EPILOG), 100, "ms")
