"""Hosts as real sites have them: under other names, down or powered off, on a current Slurm that complains."""

import re

import pytest

from tests.integration.cleaning import clean, job_variables, left, plant
from tests.lab.cluster import wait_until

LAB = {"release": "current", "nodes": 2, "schedulers": "slurm", "proctrack": "linuxproc", "configless": "no"}
# No name here resolves. gpu1 and gpu1b are both node1, and nothing is at the address of `lost`.
NODES = """
NodeName=gpu1 NodeHostname=node1 CPUs=32
NodeName=gpu1b NodeHostname=node1 Port=6900 CPUs=1 State=DOWN
NodeName=gpu2 NodeAddr={node2} CPUs=32
NodeName=lost NodeAddr={nobody} State=DOWN Reason=fan
NodeName=cloud1 State=CLOUD
ControlMachine=head
ResumeProgram=/bin/true
SuspendProgram=/bin/true
SuspendTime=86400
"""


@pytest.fixture(scope="module", autouse=True)
def renamed(lab):
    address = lab.run("getent hosts node2").stdout.split()[0]
    nodes = NODES.format(node2=address, nobody=address.rpartition(".")[0] + ".250")
    text = re.sub(r"(?m)^NodeName=.*", nodes, lab.file("/etc/slurm/slurm.conf").read_text())
    lab.run("systemctl stop slurmctld; rm /var/spool/slurmctld/node_state*")
    for host in ["head", *lab.nodes]:
        lab.write("/etc/slurm/slurm.conf", text, host, mode=0o644)
    lab.run("systemctl start slurmctld")
    for host, name in zip(lab.nodes, ("gpu1", "gpu2")):
        lab.write("/etc/default/slurmd", f'SLURMD_OPTIONS="-N {name}"\n', host, mode=0o644)
        lab.run("systemctl restart slurmd", host)
    wait_until(lambda: lab.run("sinfo -hr -t idle -n gpu1,gpu2 -o %D").stdout.strip() == "2", "the renamed nodes")


def remote_leak(cluster, *options):
    """A job on both nodes, with a process on the second that only its ssh ties to it."""
    job = cluster.submit("slurm", "ssh node2 'echo ready; exec sleep 600'", "-w", "gpu1,gpu2", *options, nodes=2)
    cluster.wait_for_output("slurm", job)
    return job


def test_job_is_listed_and_cleaned_where_the_scheduler_says_its_nodes_are(cluster):
    job = remote_leak(cluster)
    assert cluster.jobwarden("ranks", "--sample=0", job)["hosts"]["reached"] == ["gpu1", "gpu2"]
    result = clean(cluster, "slurm", job)
    assert (result["hosts"]["asked"], left(cluster)) == (["gpu1", "gpu2"], set())
    assert any("Ignoring ControlMachine" in note for note in result["notes"])


def test_sweep_visits_each_machine_once_and_names_those_that_are_down_or_off(cluster):
    orphan = plant(cluster, "orphan", "node1", env=job_variables("slurm", "7001"))
    result = cluster.jobwarden("sweep", "--min-age=0", "--dry-run")
    assert [(row["host"], row["pid"]) for row in result["processes"]] == [("gpu1", orphan.pid)]
    assert [result["hosts"][key] for key in ("reached", "down", "off")] == [["gpu1", "gpu2"], ["lost"], ["cloud1"]]
    assert "lost: known to be down (fan), and not checked." in result["notes"]
    assert result["summary"].startswith("Reached 2 of 2 hosts (1 more known to be down)")
    # This inventory knows one machine by its hostname, and the other by its address.
    address = cluster.run("getent hosts node2").stdout.split()[0]
    inventory = cluster.write("/tmp/hosts", f"[compute]\nnode1\nsecond ansible_host={address}\n", mode=0o644)
    spared = plant(cluster, "spared", "node2", env=job_variables("slurm", "7001"))
    cluster.playbook("cleanup_job", "-i", inventory, "--limit", "node1", job="7001", check=False)
    assert left(cluster) == {spared}
    cluster.playbook("cleanup_job", "-i", inventory, job="7001")
    assert left(cluster) == set()


def test_node_that_is_down_fails_only_the_cleanup_of_a_job_that_ran_there(cluster):
    job = remote_leak(cluster, "--no-requeue")
    with cluster.cut_off("node2"):
        cluster.run("scontrol update nodename=gpu2 state=down reason=cable")
        assert clean(cluster, "slurm", "7002")["hosts"]["down"] == ["gpu2", "lost"]
        wait_until(lambda: job not in cluster.queue("slurm"), "the job to fail")
        assert clean(cluster, "slurm", job, status=1)["hosts"]["unreachable"] == ["gpu2"]
    cluster.run("scontrol update nodename=gpu2 state=resume; scontrol reconfigure")


def test_requeued_task_that_squeue_folds_into_its_array_is_cleaned(cluster):
    script = "setsid -f sleep 600 </dev/null &>/dev/null; echo ready; sleep 601"
    job = cluster.submit("slurm", script, "--array=1-9%1", "-w", "gpu1")
    cluster.wait_for_output("slurm", job)
    cluster.run(f"scontrol hold {job}; scontrol requeuehold {job}_1")
    wait_until(lambda: set(cluster.queue("slurm").values()) == {"PD"}, "the task to wait again")
    assert (len(cluster.run("squeue -h").stdout.splitlines()), len(left(cluster))) == (1, 1)
    clean(cluster, "slurm", job)
    assert left(cluster) == set()


def test_scrontab_job_is_not_deleted(cluster):
    with cluster.slurm_setting("ScronParameters=enable"):
        cluster.run("echo '0 0 1 1 * true' >tab; scrontab tab", user="alice")
        (job,) = cluster.queue("slurm")
        done = cluster.run(["jobwarden", "cleanup", job], check=False)
        assert (done.returncode, "would disable its line" in done.stdout + done.stderr) == (1, True)
        assert cluster.run("scrontab -l", user="alice").stdout.strip() == "0 0 1 1 * true"
        cluster.run("scrontab -r", user="alice")
