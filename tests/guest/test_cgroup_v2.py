"""Slurm and systemd in one hierarchy of cgroups, as on current distributions."""

from tests.integration.cleaning import LEAK, clean, left, places, ranks, results
from tests.integration.sweeping import sweep
from tests.lab.cluster import wait_until

PATIENT = ("--deadline", "200")
OVER_SSH = ("ssh", "ssh-nohup", "ssh-tmux", "pdsh")


def test_cgroup_ties_a_process_to_its_job_and_what_escaped_it_is_ended(cluster):
    cluster.start_workload("slurm", "env-i")
    others = left(cluster)
    job = cluster.start_mpi("slurm", LEAK, nodes=2, before="setsid -f env -i /bin/sleep 601")
    bare = cluster.processes(matching="^/bin/sleep 601")
    planned = clean(cluster, "slurm", *PATIENT, "--dry-run", job)
    assert [row["why"] for row in planned["processes"] if (row["host"], row["pid"]) in places(bare)] == [
        "in the job's cgroup"
    ]
    cluster.delete("slurm", job)
    (escaped,) = ranks(cluster)
    assert results(sweep(cluster, "slurm", *PATIENT), "ended") >= places([escaped])
    wait_until(lambda: left(cluster) == others, "the rank's daemon to follow it")


def test_pam_slurm_adopt_stops_leaks_over_ssh_only_once_pam_systemd_is_gone(cluster):
    def on_nodes(command):
        for node in cluster.nodes:
            cluster.run(command, node)

    def leaks(name):
        cluster.delete("slurm", cluster.start_workload("slurm", name))
        found = bool(cluster.processes(matching="^sleep 3000"))
        cluster.reset()
        return found

    def advice():
        checks = cluster.jobwarden("doctor", "--scheduler=slurm", *PATIENT)["checks"]
        return [check["fix"] for check in checks if check["check"] == "leaks"]

    on_nodes("cp -a /etc/pam.d /tmp; echo account required pam_slurm_adopt.so >>/etc/pam.d/sshd")
    try:
        assert advice() == ["Comment out pam_systemd in /etc/pam.d/common-session."]
        assert tuple(filter(leaks, OVER_SSH)) == OVER_SSH
        on_nodes("sed -i '/pam_systemd/s/^/#/' /etc/pam.d/common-session")
        assert tuple(filter(leaks, OVER_SSH)) == ()
        assert advice() == [""]
    finally:
        on_nodes("cp -a /tmp/pam.d /etc")
