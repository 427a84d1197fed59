import json
import signal

import pytest

from tests.integration.cleaning import LEAK, job_variables, left, plant, ranks
from tests.integration.deploying import JOBWARDEN, apply, logged, refusal
from tests.lab.cluster import wait_until

LAB = {"nodes": 2, "schedulers": "slurm", "proctrack": "linuxproc", "configless": "no"}
pytestmark = pytest.mark.on("classic", "current")
# node2 enforces; node1 only reports.
SITE = {"groups": "[strict]\nnode2 jobwarden_enforce=true\n", "scheduler": "slurm"}
OWN_EPILOG = '#!/bin/sh\necho "$SLURM_JOB_ID ${0##*/}" >>/tmp/ran\ntest ! -e "/tmp/fail-${0##*/}"\n'
DETACH = "setsid -f sleep 600; until pgrep -fx 'sleep 600'; do :; done"


@pytest.fixture(scope="module", autouse=True)
def hooked(lab):
    for name in ("a", "b"):
        lab.write(f"/srv/bin/epilog.d/{name}", OWN_EPILOG)
    with lab.slurm_setting("Epilog=/srv/bin/epilog.d/*"):
        before = lab.file("/etc/slurm/slurm.conf").read_text()
        limit = {"epilog_time_limit": 58, "epilog_configure": True}
        apply(lab, "tools", "epilog", tools_settings={"exempt_commands": ["backup"]}, **limit, **SITE)
        yield before


def finish(cluster, script, host="node2"):
    """Run a job until it has left the queue, which is after its epilog."""
    job = cluster.submit("slurm", script, "-w", host)
    wait_until(lambda: job not in cluster.queue("slurm"), f"job {job} to end")
    return job


def own_epilogs(cluster, job, host="node2"):
    lines = cluster.file("/tmp/ran", host).read_text().splitlines()
    return [name for number, name in map(str.split, lines) if number == job]


def drained(cluster):
    return cluster.run(["sinfo", "-hN", "-t", "drain", "-o", "%N"]).stdout.split()


def epilogs_variables(cluster, job):
    name = cluster.run("scontrol show config | awk '/^ClusterName/ {print $3}'").stdout.strip()
    return {
        "SLURM_JOB_ID": job,
        "SLURM_JOB_UID": "2001",
        "SLURM_CLUSTER_NAME": name,
        "SLURM_SCRIPT_CONTEXT": "epilog_slurmd",
    }


def test_leaked_ranks_end_with_the_job_and_its_owners_other_processes_do_not(cluster):
    bystanders = {plant(cluster, "editor", "node2"), plant(cluster, "other", "node2", env=job_variables("slurm", "99"))}
    live = cluster.submit("slurm", f"{DETACH}; echo ready; exec sleep 700", "-w", "node2")
    cluster.wait_for_output("slurm", live)
    bystanders |= wait_until(lambda: cluster.processes(matching="^sleep 700"), "the live job")
    bystanders |= cluster.processes(matching="^sleep 600")
    job = cluster.start_mpi("slurm", LEAK, nodes=2)
    (rank,) = ranks(cluster, hosts=["node2"])
    cluster.delete("slurm", job)
    wait_until(lambda: left(cluster, hosts=["node2"]) <= bystanders, "the rank's daemon to follow it")
    assert left(cluster, hosts=["node2"]) == bystanders
    signalled = [entry for entry in logged(cluster, "signals", "node2") if entry["pid"] == rank.pid]
    assert (signalled[0]["job"], signalled[0]["who"]) == (job, "root (epilog)")
    assert own_epilogs(cluster, job) == ["b", "a"]


def test_rank_whose_launcher_may_be_checkpointing_is_ended_only_when_its_connection_closes(cluster):
    assert "--notice 2 " in cluster.file("/etc/jobwarden/epilog-slurm", "node2").read_text()
    cluster.spawn(["ssh", "node2", "SLURM_JOB_ID=5000 SLURM_JOBID=5000 PMI_RANK=1 sleep 600; true"], "node1", "alice")
    rank = wait_until(lambda: cluster.processes(matching="^sleep 600"), "the rank")
    epilog = cluster.spawn([JOBWARDEN, "epilog", "--notice", "600"], "node2", env=epilogs_variables(cluster, "5000"))

    def is_waiting_for_a_process():
        descriptors = "ls -l /proc/$(pgrep -of 'jobwarde[n] epilog')/fd"
        return epilog.poll() is not None or "pidfd" in cluster.run(descriptors, "node2", check=False).stdout

    wait_until(is_waiting_for_a_process, "the epilog to wait")
    assert (epilog.poll(), cluster.processes(matching="^sleep 600")) == (None, rank)
    cluster.signal(left(cluster, hosts=["node1"]), signal.SIGKILL)
    assert (epilog.wait(60), cluster.processes(matching="^sleep 600")) == (0, set())


def test_leftover_that_ignores_term_is_killed(cluster):
    job = finish(cluster, f"trap '' TERM; {DETACH}")
    assert left(cluster) == set()
    assert [row["signals"] for row in logged(cluster, "epilog", "node2") if row["job"] == job] == [["TERM", "KILL"]]


def test_host_that_does_not_enforce_only_logs(cluster):
    job = finish(cluster, DETACH, "node1")
    (process,) = left(cluster)
    (row,) = [row for row in logged(cluster, "epilog") if row["job"] == job]
    assert (row["pid"], row["result"]) == (process.pid, "would end")


def test_exempt_command_and_pause_file_are_honoured(cluster):
    finish(cluster, f"setsid -f bash -c 'exec -a backup sleep 9999'; until pgrep -f ^backup; do :; done; {DETACH}")
    assert [process.command for process in left(cluster)] == ["backup 9999"]
    with cluster.temporary("/etc/jobwarden/pause", "", host="node2"):
        job = finish(cluster, DETACH)
    assert len(left(cluster)) == 2
    assert "pause" in next(row["why"] for row in logged(cluster, "epilog", "node2") if row["job"] == job)


def test_by_hand_it_refuses_and_even_with_an_epilogs_variables_it_spares_a_live_job(cluster):
    job = cluster.submit("slurm", f"{DETACH}; echo ready; exec sleep 700", "-w", "node2")
    wait_until(lambda: cluster.processes(matching="^sleep 700"), "the job")
    before = left(cluster)
    env = epilogs_variables(cluster, job)
    assert (
        cluster.run([JOBWARDEN, "epilog"], "node2", env={**env, "SLURM_SCRIPT_CONTEXT": ""}, check=False).returncode
        == 2
    )
    result = json.loads(cluster.run([JOBWARDEN, "epilog", "--json"], "node2", env=env).stdout)
    assert ([row["verdict"] for row in result["processes"]], left(cluster)) == (["spared"] * 2, before)


@pytest.mark.parametrize(
    "fault",
    ["/nonexistent", "/bin/false", "/srv/bin/hangs"],
)
def test_missing_failing_or_hanging_jobwarden_drains_nothing_and_the_sites_epilog_runs(cluster, fault):
    cluster.write("/srv/bin/hangs", "#!/bin/sh\ntrap '' TERM; /bin/sleep 600\n")
    script = cluster.file("/etc/jobwarden/epilog-slurm", "node2")
    patient = script.read_text()
    script.write_text(patient.replace("KILL 60 ", "KILL 1 "))
    cluster.run(f"mv {JOBWARDEN} /tmp/real; ln -s {fault} {JOBWARDEN}", "node2")
    try:
        job = finish(cluster, "true")
    finally:
        script.write_text(patient)
        cluster.run(["mv", "/tmp/real", JOBWARDEN], "node2")
    assert (drained(cluster), own_epilogs(cluster, job)) == ([], ["b", "a"])


def test_sites_own_epilog_still_drains_the_node_when_it_fails(cluster):
    with cluster.temporary("/tmp/fail-b", "", host="node2"):
        job = finish(cluster, "true")
    wait_until(lambda: drained(cluster) == ["node2"], "node2 to drain")
    cluster.run(["scontrol", "update", "nodename=node2", "state=resume"])
    assert own_epilogs(cluster, job) == ["b"]


@pytest.mark.on("classic")  # a Slurm that takes several Epilog lines has nothing chained
def test_script_stays_until_the_scheduler_is_unhooked_on_every_host(cluster, hooked):
    assert "Epilog=/srv/bin/epilog.d/*" in refusal(cluster, "epilog", state="absent", **SITE)
    unhook = {"state": "absent", "epilog_configure": True, **SITE}
    assert "node2 failed or are not in this play" in refusal(cluster, "epilog", hosts="node1", **unhook)
    assert all(cluster.file("/etc/jobwarden/epilog-slurm", host).exists() for host in cluster.nodes)

    apply(cluster, "epilog", **unhook)
    assert {cluster.file("/etc/slurm/slurm.conf", host).read_text() for host in ("head", *cluster.nodes)} == {hooked}
    assert not any(cluster.file("/etc/jobwarden/epilog-slurm", host).exists() for host in cluster.nodes)
    assert (own_epilogs(cluster, finish(cluster, "true")), drained(cluster)) == (["b", "a"], [])
