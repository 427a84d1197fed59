"""A site that has used 0.1.0 is upgraded in place, and loses nothing."""

import json

import pytest

from tests.integration.cleaning import left, ranks
from tests.integration.deploying import JOBWARDEN, deploy, first_release, logged, summary
from tests.lab.cluster import Cluster, wait_until

pytestmark = pytest.mark.slow

HOSTS = ("head", "node1", "node2")
SITE = {
    "scheduler": "slurm",
    "jobwarden_enforce": True,
    "epilog_configure": True,
    "tools_settings": {"exempt_commands": ["backup"]},
    "tools_profiles": {"small": {"scheduler": "slurm", "max_processes": 1}},
}
DETACH = "setsid -f {}; until pgrep -f '^{}'; do :; done"
SUBMIT = [JOBWARDEN, "submit", "--json", "--key", "nightly", "--", "/bin/sleep", "600"]


def stored(cluster):
    """The contents of everything that jobwarden keeps for root and the users."""
    return {
        (host, str(path)): path.read_bytes()
        for host in HOSTS
        for top in ("/var/log/jobwarden", "/var/lib/jobwarden", "/var/tmp/jobwarden-2001", "/home/alice")
        for path in cluster.file(top, host).rglob("*")
        if path.is_file()
    }


def finish(cluster, script):
    job = cluster.submit("slurm", script, "-w", "node2")
    wait_until(lambda: job not in cluster.queue("slurm"), f"job {job} to end")
    return job


@pytest.mark.parametrize("debian", ["classic", "current"])
def test_logs_surveys_keys_snapshots_and_the_hooked_epilog_outlast_an_upgrade(debian):
    old = first_release()
    with Cluster(2, schedulers="slurm", release=debian, proctrack="linuxproc") as cluster:
        cluster.write("/srv/bin/own", '#!/bin/sh\necho "$SLURM_JOB_ID" >>/tmp/ran\n')
        with cluster.slurm_setting("Epilog=/srv/bin/own"):
            slurm_conf = cluster.file("/etc/slurm/slurm.conf").read_text()
            deploy(cluster, playbook=f"{old}/playbooks/deploy.yml", env={"ANSIBLE_COLLECTIONS_PATH": "/none"}, **SITE)
            assert cluster.run([JOBWARDEN, "status"], check=False).returncode == 2  # 0.1.0 has no such subcommand
            upgrade_after_use(cluster)
            deploy(cluster, state="absent", **SITE)
            assert cluster.file("/etc/slurm/slurm.conf").read_text() == slurm_conf
            assert not any(cluster.file("/usr/local/lib/jobwarden", host).exists() for host in HOSTS)


def upgrade_after_use(cluster):
    finish(cluster, DETACH.format("sleep 600", "sleep 600"))
    # A cleanup that dies after the delete leaves its survey, and with the epilogs paused, the ranks.
    leaky = cluster.start_mpi("slurm", "openmpi selfssh noterm", nodes=2, user="bob")
    cluster.run("for node in node1 node2; do ssh $node touch /etc/jobwarden/pause; done")
    with cluster.temporary("/srv/bin/scancel", '#!/bin/sh\n/usr/bin/scancel "$@"\nkill -9 $PPID\n'):
        cluster.run([JOBWARDEN, "cleanup", leaky], check=False)
    wait_until(lambda: leaky not in cluster.queue("slurm"), "the delete")
    cluster.run("for node in node1 node2; do ssh $node rm /etc/jobwarden/pause; done")
    assert ranks(cluster, "bob")
    assert any(cluster.file("/var/lib/jobwarden/surveys").glob("*.json"))
    submitted = json.loads(cluster.run(SUBMIT, user="alice").stdout)
    wait_until(lambda: cluster.processes(matching="^/bin/sleep 600"), "that job to hold its node")
    waiting = cluster.submit("slurm", "true", "--exclusive", nodes=2)
    cluster.run([JOBWARDEN, "priority", "--save", "/var/lib/jobwarden/queue.json"])
    cluster.delete("slurm", waiting)
    logs = {
        log: logged(cluster, log, host)
        for log, host in (("audit", "head"), ("submissions", "head"), ("epilog", "node2"))
    }
    assert all(logs.values())
    before = stored(cluster)

    assert summary(deploy(cluster, **SITE))[0] == "master: changed tools, logs, sweep timer"

    assert {place: data for place, data in stored(cluster).items() if place in before} == before
    assert logs == {log: logged(cluster, log, "node2" if log == "epilog" else "head") for log in logs}
    again = json.loads(cluster.run(SUBMIT, user="alice").stdout)
    assert (again["changed"], again["jobs"][0]["job"]) == (False, submitted["jobs"][0]["job"])
    replayed = cluster.run([JOBWARDEN, "priority", "--json", "--snapshot", "/var/lib/jobwarden/queue.json"]).stdout
    assert waiting in [job["id"] for job in json.loads(replayed)["jobs"]]
    cluster.run([JOBWARDEN, "cleanup", "--grace", "0.5", leaky, again["jobs"][0]["job"]])
    assert left(cluster, "bob") == set()
    assert not any(cluster.file("/var/lib/jobwarden/surveys").glob("*.json"))  # it was read, and its work is done

    job = finish(
        cluster,
        DETACH.format("bash -c 'exec -a backup sleep 999'", "backup") + "; " + DETACH.format("sleep 700", "sleep 700"),
    )
    assert [process.command for process in left(cluster)] == ["backup 999"]
    assert cluster.file("/tmp/ran", "node2").read_text().split().count(job) == 1
    status = json.loads(cluster.run([JOBWARDEN, "status", "--json"], check=False).stdout)
    assert (status["epilog_hooked"], [node["epilog"] for node in status["nodes"]]) == (True, ["ends", "ends"])
