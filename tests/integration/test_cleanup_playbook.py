"""The playbook and the modules: inventories, limits, users, jump hosts and the recap."""

import json

import pytest

from tests.integration.cleaning import LEAK, clean, hosts_of, leak, left, ranks, recap
from tests.integration.watching import requeue

FULL_NAMES = "[head]\nhead.lab.test\n[compute]\nnode[1:4].lab.test\n"

SHORT_NAMES = "[head]\nhead ansible_connection=local\n[compute]\nnode[1:4]\n"


def play(cluster, job, *options, inventory=None, scheduler="slurm", **more):
    given = ["-i", cluster.write("/tmp/hosts.ini", inventory, mode=0o644)] if inventory else []
    return cluster.playbook("cleanup_job", "-e", f"job={job} scheduler={scheduler} grace=0.5", *given, *options, **more)


def changed(output):
    return {host for host, counts in recap(output).items() if counts["changed"]}


def logins(cluster, host):
    return cluster.file("/var/log/sshd.log", host).read_text()


@pytest.fixture(autouse=True)
def cold_connections(lab):
    yield
    lab.run("for socket in /home/*/.ansible/cp/*; do ssh -S $socket -O exit any; done", check=False)


def test_with_no_inventory_it_prints_a_table_and_recaps_each_host(cluster, scheduler):
    job = cluster.start_mpi(scheduler, "openmpi selfssh plain")
    before = left(cluster)
    checked = play(cluster, job, "--check", scheduler=scheduler).stdout
    assert all(f"{rank.host}  {rank.pid} " in checked for rank in ranks(cluster))
    assert left(cluster) == before

    done = play(cluster, job, "-e", "report=/tmp/report.json", scheduler=scheduler).stdout
    assert left(cluster) == set()
    assert "HOST " in done
    assert "{" not in done
    report = json.loads(cluster.file("/tmp/report.json").read_text())
    # A launcher that loses a daemon may end its own host's ranks before we do.
    worked_on = {row["host"] for row in report["processes"] + report["files"] if row["result"] in ("ended", "removed")}
    assert changed(done) == {"localhost", *worked_on} != {"localhost"}
    assert report.keys() == clean(cluster, scheduler, job).keys()
    assert changed(play(cluster, job, scheduler=scheduler).stdout) == set()


def test_full_names_in_the_inventory_are_matched_and_the_head_is_reached_over_ssh(cluster, scheduler):
    job = cluster.start_mpi(scheduler, LEAK)
    remote = hosts_of(cluster, scheduler, job)[1:]
    done = play(cluster, job, inventory=FULL_NAMES, scheduler=scheduler)
    assert left(cluster) == set()
    assert changed(done.stdout) >= {f"{host}.lab.test" for host in remote}


@pytest.mark.parametrize("limit", ["node2.lab.test,node3.lab.test", "all,!node4.lab.test"])
def test_limit_is_honoured_and_never_gives_a_false_success(cluster, limit):
    job = cluster.start_mpi("slurm", "openmpi ssh daemon")
    done = play(cluster, job, "--limit", limit, inventory=FULL_NAMES, check=False)
    excluded = {"node1", "node4"} if limit.startswith("node2") else {"node4"}
    assert done.returncode != 0
    assert "the limit leaves out node" in done.stdout
    assert {process.host for process in left(cluster)} == excluded
    play(cluster, job, "--limit", "compute", inventory=FULL_NAMES)
    assert left(cluster) == set()


def test_limit_without_an_inventory_fails(cluster):
    assert "--limit needs an inventory" in play(cluster, "1", "--limit", "node1", check=False).stderr


@pytest.mark.parametrize(
    ("options", "variables"),
    [
        (["-u", "carol", "-b"], ""),
        ([], "[compute:vars]\nansible_user=carol\nansible_become=true\n"),
        (["-e", "ansible_user=carol ansible_become=yes"], ""),
    ],
    ids=["flags", "inventory", "extra variables"],
)
def test_remote_user_and_sudo_are_used(cluster, options, variables):
    job, _ = leak(cluster, "slurm")
    before = logins(cluster, "node3")
    play(cluster, job, *options, inventory=SHORT_NAMES + variables)
    assert left(cluster) == set()
    assert "for carol" in logins(cluster, "node3").removeprefix(before)
    assert "for root" not in logins(cluster, "node3").removeprefix(before)


def test_sudo_with_a_password(cluster):
    job, _ = leak(cluster, "slurm")
    for host in cluster.nodes:
        hashed = "$(openssl passwd -6 sesame)"
        cluster.run(f'usermod -p "{hashed}" bob; echo "bob ALL=(ALL) ALL" >>/etc/sudoers', host)
    cluster.write("/tmp/password", "sesame\n", mode=0o600)
    play(cluster, job, "-u", "bob", "-b", "--become-password-file", "/tmp/password", inventory=SHORT_NAMES)
    assert left(cluster) == set()


def test_user_who_cannot_see_the_jobs_processes_deletes_nothing(cluster):
    job = cluster.start_mpi("slurm", LEAK)
    done = play(cluster, job, "-u", "carol", inventory=SHORT_NAMES, check=False)
    assert done.returncode != 0
    assert "connect or become root" in done.stdout
    assert cluster.queue("slurm")[job] == "R"


def test_play_variables_and_a_jump_host_are_used(cluster):
    job, _ = leak(cluster, "slurm")
    playbook = f"""
- hosts: all
  gather_facts: false
  become: true
  vars:
    ansible_user: carol
    jump: head
    ansible_ssh_common_args: "-o ProxyJump={{{{ jump }}}}"
  tasks:
    - jobwarden.hpc.job_cleanup: {{job: "{job}", scheduler: slurm}}
      run_once: true
"""
    before = {host: logins(cluster, host) for host in ("head", "node3")}
    inventory = cluster.write("/tmp/hosts.ini", SHORT_NAMES, mode=0o644)
    cluster.playbook(cluster.write("/tmp/play.yml", playbook), "-i", inventory)
    assert left(cluster) == set()
    assert "for carol" in logins(cluster, "node3").removeprefix(before["node3"])
    assert logins(cluster, "head").removeprefix(before["head"]).count("Accepted") == 4


def test_hung_host_is_unreachable_in_the_recap(cluster):
    job, _ = leak(cluster, "slurm")
    with cluster.frozen("node4", "sshd"):
        done = play(cluster, job, "-e", "deadline=5", check=False)
        assert not cluster.processes("root", "^ssh .* node4 ", ["head"])
    assert done.returncode != 0
    assert recap(done.stdout)["node4"]["unreachable"] == 1
    assert changed(done.stdout) >= {"node2", "node3"}
    assert {process.host for process in left(cluster)} == {"node4"}


@pytest.mark.parametrize(
    ("variables", "words"),
    [({"job": 12345}, "Quote it"), ({"job": "", "owner": "alice"}, "empty"), ({}, "name a job")],
    ids=["number", "empty", "missing"],
)
def test_wrong_job_is_refused(cluster, variables, words):
    done = cluster.playbook("cleanup_job", scheduler="slurm", check=False, **variables)
    assert done.returncode != 0
    assert words in done.stdout


def test_per_host_module_ends_leftovers_and_leaves_a_live_job(cluster, scheduler):
    gone, leaked = leak(cluster, scheduler)
    live = cluster.start_mpi(scheduler, LEAK)
    expected = left(cluster) - leaked
    playbook = f"""
- hosts: compute
  gather_facts: false
  module_defaults:
    group/jobwarden.hpc.scheduler: {{scheduler: {scheduler}}}
  vars: {{ansible_pipelining: true, ansible_python_interpreter: /usr/bin/python3}}
  tasks:
    - jobwarden.hpc.job_processes: {{job: ["{gone}", "{live}"]}}
"""
    inventory = cluster.write("/tmp/hosts.ini", SHORT_NAMES, mode=0o644)
    done = cluster.playbook(cluster.write("/tmp/play.yml", playbook), "-i", inventory)
    assert left(cluster) == expected
    assert changed(done.stdout) == {process.host for process in leaked}


def test_per_host_module_does_not_try_to_read_another_host_of_a_requeued_job(cluster):
    job = cluster.submit("slurm", "echo ready; exec sleep 600", "-w", "node1")
    cluster.wait_for_output("slurm", job)
    requeue(cluster, "slurm", job)
    cluster.wait_for_output("slurm", job, times=2)
    task = {"jobwarden.hpc.job_processes": {"job": job, "scheduler": "slurm"}}
    playbook = cluster.write("/tmp/play.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": [task]}]))
    assert changed(cluster.playbook(playbook, "-i", "node1,node2").stdout) == set()


@pytest.mark.parametrize("setting", ["ansible_host=node3", "ansible_connection=local"])
def test_host_that_would_answer_in_anothers_place_stops_the_cleanup(cluster, setting):
    job = cluster.start_mpi("slurm", LEAK)
    done = play(cluster, job, inventory=f"[compute]\nnode1\nnode2 {setting}\n", check=False)
    assert (done.returncode, cluster.queue("slurm")[job]) == (2, "R")
    assert "node2: " in done.stdout
