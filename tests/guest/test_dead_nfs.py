"""A file server dies under a job. The kernel then keeps some processes in state D, whatever they are sent."""

from tests.integration.cleaning import clean, left, places, results
from tests.integration.sweeping import sweep
from tests.lab.cluster import wait_until

PATIENT = ("--deadline", "200")
# What it writes after `go` stays in memory, so its exit waits for the server as it closes the file.
WRITER = """#!/usr/bin/perl
$| = 1;
open my $file, ">", "/mnt/results" or die;
syswrite $file, "first";
print "ready\\n";
sleep 1 until unlink "go";
syswrite $file, "second";
print "written\\n";
sleep 3000;
"""


def state(cluster, process):
    return cluster.file(f"/proc/{process.pid}/stat", process.host).read_text().rpartition(") ")[2][0]


def assert_named(result, job, process):
    (row,) = [row for row in result["stuck_processes"] if not row["supervisor"]]
    assert (row["host"], row["job"], row["pid"], row["state"]) == (process.host, job, process.pid, "D")
    assert row["wait_channel"].startswith("folio_wait")
    (line,) = [line for line in result["msg"].splitlines() if f"pid {process.pid} " in line]
    assert all(words in line for words in (process.host, f"job {job}", f"state D in {row['wait_channel']}")), line
    assert "No leftovers" not in result["summary"]


def test_process_that_hangs_as_it_exits_is_named_until_the_server_is_back(cluster):
    def swept():
        result = sweep(cluster, "slurm", *PATIENT, "--prometheus", "/tmp/sweep.prom", status=1)
        count = len(result["stuck_processes"])
        assert f"jobwarden_sweep_stuck_processes {count}\n" in cluster.file("/tmp/sweep.prom").read_text()
        return result

    job = cluster.submit("slurm", f"exec {cluster.write('/srv/bin/writer', WRITER)}", "-w", "node1")
    cluster.wait_for_output("slurm", job)
    (writer,) = cluster.processes(matching="writer")
    try:
        with cluster.nfs_is_dead():
            cluster.write("/home/alice/go", "", user="alice")
            cluster.wait_for_output("slurm", job, "written")
            assert_named(clean(cluster, "slurm", *PATIENT, job, status=1), job, writer)
            assert (cluster.queue("slurm")[job], state(cluster, writer)) == ("CG", "D")
            assert_named(swept(), job, writer)

            wait_until(lambda: "Kill task failed" in cluster.run("sinfo -hR").stdout, "Slurm to give up")
            wait_until(lambda: job not in cluster.queue("slurm"), "the job to leave the queue")
            assert_named(swept(), job, writer)
            assert_named(clean(cluster, "slurm", *PATIENT, job, status=1), job, writer)
        wait_until(lambda: not cluster.file(f"/proc/{writer.pid}", writer.host).exists(), "its exit to finish")
        wait_until(lambda: not cluster.processes("root", rf"slurmstepd: \[{job}\."), "its step daemon to exit")
        result = clean(cluster, "slurm", *PATIENT, job)
        assert (result["stuck_processes"], "No leftovers" in result["summary"]) == ([], True)
    finally:
        cluster.run("scontrol update nodename=node1 state=resume", check=False)


def test_process_that_waits_for_the_server_and_can_be_killed_is_ended_and_holds_up_no_survey(cluster):
    # It has no file open there. Closing one would make it hang as it exits.
    script = "cd /mnt; echo ready; until rm ~/go 2>/dev/null; do sleep 1; done; exec mkdir /mnt/new"
    job = cluster.submit("slurm", f"ssh -n node2 '{script}'", "-w", "node[1-2]", nodes=2)
    cluster.wait_for_output("slurm", job)
    with cluster.nfs_is_dead():
        cluster.write("/home/alice/go", "", user="alice")
        (waiter,) = wait_until(lambda: cluster.processes(matching="^mkdir"), "mkdir")
        wait_until(lambda: state(cluster, waiter) == "D", "it to wait for the server")
        result = clean(cluster, "slurm", *PATIENT, job)
        assert (results(result, "ended") >= places([waiter]), result["stuck_processes"]) == (True, [])
        assert left(cluster) == set()
