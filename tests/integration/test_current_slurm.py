"""What only a Slurm with cgroups, an extern step and PAM can show."""

import re

import pytest

from tests.integration.cleaning import LEAK, clean, left, named, ranks, serial
from tests.integration.sweeping import sweep
from tests.lab.cluster import wait_until

LAB = {"release": "current", "nodes": 2, "schedulers": "slurm"}
EPILOG = "#!/bin/sh\nPATH={path} jobwarden epilog --notice 2 >>/tmp/epilog.log 2>&1\nexit 0\n"
ADOPT = "echo account required pam_slurm_adopt.so >>/etc/pam.d/sshd; sed -i /pam_systemd/d /etc/pam.d/common-session"


@pytest.mark.parametrize("flags", ["Contain", "RunInJob"])
def test_epilog_ends_the_rank_that_escaped_the_cgroup_and_spares_its_owners_other_job(cluster, flags):
    cluster.write("/srv/bin/epilog", EPILOG.format(path=cluster.path))
    with cluster.slurm_setting(f"PrologFlags={flags}"), cluster.slurm_setting("Epilog=/srv/bin/epilog"):
        cluster.start_mpi("slurm", LEAK, nodes=2)
        others = ranks(cluster)
        cluster.delete("slurm", cluster.start_mpi("slurm", LEAK, nodes=2))
        assert ranks(cluster) == others, cluster.file("/tmp/epilog.log", "node2").read_text()


def test_step_daemon_that_outlives_its_job_is_named_and_its_node_is_not_called_clean(cluster):
    job = serial(cluster, "slurm")
    (daemon,) = cluster.processes("root", rf"^slurmstepd: \[{job}\.batch")
    cluster.signal([daemon], 19)
    try:
        # As an admin frees a job that stays in CG.
        cluster.run(f"scancel {job}; scontrol update nodename=node1 state=down reason=stuck")
        wait_until(lambda: job not in cluster.queue("slurm"), "the job to leave the queue")
        swept = sweep(cluster, "slurm", "--prometheus", "/tmp/sweep.prom", status=1)
        cleaned = clean(cluster, "slurm", job, status=1)
    finally:
        cluster.signal([daemon], 18)
        cluster.run("scontrol update nodename=node1 state=resume", check=False)  # it may be back by itself
    for result in (swept, cleaned):
        rows = [(row["host"], row["job"], row["pid"], row["state"]) for row in result["stuck_processes"]]
        assert ("node1", job, daemon.pid, "T") in rows
        assert all(row["wait_channel"] for row in result["stuck_processes"])
        assert "No leftovers" not in result["summary"]
    assert "stuck process" in swept["summary"]
    metric = f"jobwarden_sweep_stuck_processes {len(swept['stuck_processes'])}\n"
    assert metric in cluster.file("/tmp/sweep.prom").read_text()


def test_login_that_pam_slurm_adopt_gave_to_the_owners_other_job_ends_with_the_job_that_made_it(cluster):
    cluster.run(f"cp -a /etc/pam.d /tmp; {ADOPT}", "node2")
    try:
        script = "srun sleep 700 & until rm go.$SLURM_JOB_ID; do sleep 0.1; done; ssh -n node2 exec -a worker sleep 600"
        for _ in range(2):
            cluster.spawn(["salloc", "-w", "node2", "sh", "-c", script], user="alice")
        wait_until(lambda: len(cluster.processes(matching="sleep 700$")) == 2, "both jobs")
        # sshd cannot ask the head whose connection it is, so one of the two jobs gets every login from there.
        cgroups = cluster.run("ssh node2 cat /proc/self/cgroup", user="alice").stdout
        adopter = re.search(r"/job_(\d+)/step_extern", cgroups)[1]
        (job,) = cluster.queue("slurm").keys() - {adopter}
        cluster.write(f"/home/alice/go.{job}", "", user="alice")
        (worker,) = named(cluster, "worker")
        assert f"/job_{adopter}/step_extern" in cluster.file(f"/proc/{worker.pid}/cgroup", "node2").read_text()
        cluster.run(["jobwarden", "cleanup", "--grace", "0.5", job], check=False)
        assert worker not in left(cluster)
        wait_until(lambda: cluster.queue("slurm") == {adopter: "R"}, "only the other job to run")
        assert len(cluster.processes(matching="sleep 700$")) == 1
    finally:
        cluster.run("cp -a /tmp/pam.d /etc", "node2")
