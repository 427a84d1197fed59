"""One cluster, taken from nothing to deployed and back. The tests are in that order."""

import json
import re

import pytest
import yaml

from tests.integration.cleaning import LEAK, job_variables, left, plant
from tests.integration.deploying import JOBWARDEN, apply, deploy, installed_files, logged, refusal, summary
from tests.lab import pythons
from tests.lab.cluster import ROOT, Cluster

HOSTS = ("head", "node1", "node2")
SITE = {
    "scheduler": "slurm",
    "sweep_timer_options": ["--min-age", 0, "--exempt-command", "it's $(touch /tmp/run) %"],
    "sweep_timer_prometheus": "/tmp/sweep metrics.prom",
    "tools_profiles": {"small": {"scheduler": "slurm", "max_processes": 1, "warning": "$HOME's `x` é"}},
}


@pytest.fixture(scope="module")
def old_python():
    return pythons.obtain("3.9") or pytest.skip("there is no Python 3.9, nor micromamba or uv to get one")


@pytest.fixture(scope="module")
def lab(needs_root, old_python):
    with Cluster(2, binds=[old_python.parents[1]], schedulers="slurm") as cluster:
        cluster.at_first = {host: installed_files(cluster, host) for host in HOSTS}
        yield cluster


@pytest.fixture(scope="module")
def site(lab, old_python):
    groups = f"[old]\nnode2\n[old:vars]\ntools_python={old_python}\njobwarden_enforce=true\n"
    return lambda *options, **more: deploy(lab, *options, groups=groups, **SITE, **more)


@pytest.fixture(scope="module")
def deployed(site):
    return site()


def test_dry_run_lists_the_changes_and_makes_none(lab, site):
    done = site("--diff", dry_run=True, epilog_configure=True)
    assert {"  link /usr/local/bin/cdel", "node1: would change tools, logs, epilog"} <= set(summary(done))
    assert "+Epilog=/etc/jobwarden/epilog-slurm" in done.stdout
    assert {host: installed_files(lab, host) for host in HOSTS} == lab.at_first
    assert not lab.file("/var/log/jobwarden").exists()


@pytest.mark.parametrize(
    ("inventory", "typed", "complaint"),
    [
        ("[control]\nhead\n[compute]\nnode1\n[all:vars]\nscheduler_host=localhost", "a=1", "jobwarden_head_group"),
        ("[head]\nmaster\n[nodes]\nnode1", "a=1", "jobwarden_compute_group"),
        ("[head]\nmaster\n[compute]\nnode1", "dryrun=true", "Did you mean dry_run?"),
    ],
)
def test_wrong_call_installs_nothing_and_least_of_all_on_the_controller(lab, inventory, typed, complaint):
    done = lab.playbook("deploy", "-i", lab.write("/tmp/wrong.ini", inventory, mode=0o644), "-e", typed, check=False)
    assert (done.returncode, complaint in done.stdout) == (2, True)
    assert {host: installed_files(lab, host) for host in HOSTS} == lab.at_first


def test_playbook_knows_every_role_variable_so_that_it_can_refuse_a_near_miss():
    check = yaml.safe_load((ROOT / "playbooks/deploy.yml").read_text())[1]["tasks"][0]
    for role in ("tools", "logs", "epilog", "sweep_timer"):
        spec = yaml.safe_load((ROOT / f"roles/{role}/meta/argument_specs.yml").read_text())
        options = set(spec["argument_specs"]["main"]["options"]) - {"jobwarden_enforce"}
        assert options <= set(check["jobwarden.hpc.playbook_options"]["others"])


def test_scheduler_change_is_left_to_the_admin(lab, deployed):
    assert "make the last Epilog line Epilog=/etc/jobwarden/epilog-slurm" in summary(deployed)[-1]
    assert "jobwarden" not in lab.run("scontrol show config; cat /etc/slurm/slurm.conf").stdout


def test_second_run_changes_nothing_and_starts_one_module_on_a_node(site, deployed):
    done = site("-vvv")
    assert summary(done)[0] == "master,node[1-2]: nothing to change"
    modules = re.findall(r"Using module file \S*/(\w+)\.py", done.stdout)
    assert sorted(modules) == ["epilog_hook", "installation", "installation", "installation"]


def test_run_with_little_to_do_still_mends_each_file_and_mode(lab, site, deployed):
    """The roles skip a host that looks right, so the look must take in all that they make."""
    before = installed_files(lab, "node1")
    ours = "/var/log/jobwarden /var/log/jobwarden/{users,audit.jsonl} /etc/logrotate.d/jobwarden /etc/jobwarden{,/*}"
    modes = lab.run(f"stat -c '%n %u %a' {ours}", "node1").stdout
    for node1, node2 in (
        (
            "echo >>/etc/jobwarden/logs.json; chmod 644 /etc/jobwarden/epilog-slurm",
            "chmod 755 /var/log/jobwarden/users",
        ),
        (
            "echo >>/etc/logrotate.d/jobwarden; echo >>/etc/jobwarden/epilog-slurm",
            "chown bob /var/log/jobwarden/audit*",
        ),
    ):
        lab.run(node1, "node1")
        lab.run(node2, "node2")
        site("--limit", "node1,node2")
        assert installed_files(lab, "node1") == before
        assert {lab.run(f"stat -c '%n %u %a' {ours}", node).stdout for node in lab.nodes} == {modes}


def test_each_group_runs_the_command_with_its_own_python_and_jmespath(lab, deployed, old_python):
    for host, python in (("node1", "/usr/bin/python3"), ("node2", old_python)):
        assert lab.run(["head", "-1", JOBWARDEN], host).stdout == f"#!{python} -IS\n"
        asked = lab.run([JOBWARDEN, "cleanup", "-n", "--query", "scheduler", "999"], host, "alice")
        assert json.loads(asked.stdout) == "slurm"


@pytest.mark.parametrize("host", ["head", "node2"])
def test_installed_cdel_cleans_a_job_on_every_node_from_either_python(cluster, deployed, host):
    job = cluster.start_mpi("slurm", LEAK, nodes=2)
    for node in cluster.nodes:
        plant(cluster, "leftover", node, env=job_variables("slurm", job))
    python = ["--python", "/usr/bin/python3"]
    cluster.run(["/usr/local/bin/cdel", job] if host == "head" else [JOBWARDEN, "cleanup", *python, job], host)
    assert left(cluster) == set()
    assert {entry["host"] for entry in logged(cluster, "audit", host) if entry.get("job") == job} >= {"node1", "node2"}


def test_users_submission_obeys_the_profile_and_is_logged_with_her_cleanup(cluster, deployed):
    submit = "/usr/local/bin/ugsubmit {} -cluster small --- /bin/sleep 100"
    assert cluster.run(submit.format(2), user="alice", check=False).returncode == 2
    said = cluster.run(submit.format(1), user="alice")
    assert "$HOME's `x` é" in said.stderr
    (entry,) = logged(cluster, "submissions", "head")
    cluster.run(["/usr/local/bin/cdel", entry["job"]], user="alice")
    (deleted,) = [row for row in logged(cluster, "audit", "head", "alice") if row["event"] == "delete"]
    assert (entry["author"], deleted["author"], deleted["job"]) == ("alice", "alice", entry["job"])


def test_scheduled_sweep_ends_orphans_only_in_the_group_that_enforces(cluster, deployed):
    for host in cluster.nodes:
        job = cluster.submit("slurm", "setsid -f sleep 600; echo ready; sleep 600", "-w", host)
        cluster.wait_for_output("slurm", job)
        cluster.delete("slurm", job)
    assert {process.host for process in left(cluster)} == {"node1", "node2"}
    command = cluster.file("/etc/cron.d/jobwarden-sweep").read_text().splitlines()[1].partition(" root ")[2]
    assert cluster.run(["env", "-i", "/bin/sh", "-c", command]).stderr == ""
    assert {process.host for process in left(cluster)} == {"node1"}
    assert "would end" in cluster.file("/var/log/jobwarden-sweep.txt").read_text()
    assert cluster.file("/tmp/sweep metrics.prom").exists()
    assert not cluster.file("/tmp/run").exists()


def test_person_can_still_sweep_a_host_on_trial_but_not_one_that_the_inventory_protects(cluster, site, deployed):
    job = cluster.submit("slurm", "setsid -f sleep 600; echo ready; sleep 600", "-w", "node1")
    cluster.wait_for_output("slurm", job)
    cluster.delete("slurm", job)
    protected = "[careful]\nnode1 jobwarden_enforce=false\n"
    # The timer alone is told, as for a host that is outside the groups that get the tools.
    apply(cluster, "sweep_timer", hosts="head", groups=protected, jobwarden_enforce=True, **SITE)
    cluster.run(["/etc/jobwarden/sweep"])
    assert len(left(cluster)) == 1
    cluster.run([JOBWARDEN, "sweep", "--min-age", "0"])
    assert left(cluster) == set()


def test_cron_spreads_a_pause_file_that_was_made_by_hand(lab, deployed):
    every_minute = lab.file("/etc/cron.d/jobwarden-sweep").read_text().splitlines()[2].partition(" root ")[2]
    lab.run(f"touch /etc/jobwarden/pause; env -i /bin/sh -c '{every_minute}'")
    assert all(lab.file("/etc/jobwarden/pause", host).exists() for host in HOSTS)
    lab.run([JOBWARDEN, "pause", "--off"])


def test_pause_reaches_the_nodes_that_enforce_while_the_scheduler_is_down(lab, deployed):
    with lab.temporary("/srv/bin/sinfo", "#!/bin/sh\necho down >&2; exit 1\n"):
        done = lab.run([JOBWARDEN, "pause"], check=False)
    assert (done.returncode, "could not be listed" in done.stdout) == (1, True)
    assert all(lab.file("/etc/jobwarden/pause", host).exists() for host in ("head", "node2"))
    lab.run([JOBWARDEN, "pause", "--off"])


def test_state_in_a_roles_vars_removes_it_under_the_free_strategy_too(lab, deployed):
    role = {"role": "jobwarden.hpc.logs", "vars": {"state": "absent"}}
    play = {"hosts": "compute", "gather_facts": False, "strategy": "free", "roles": [role]}
    deploy(lab, playbook=lab.write("/tmp/free.yml", json.dumps([play]), mode=0o644), groups="state=running\n")
    assert not any(lab.file("/etc/jobwarden/logs.json", host).exists() for host in lab.nodes)


def test_failed_sweep_speaks_so_that_cron_mails_it(lab, deployed):
    with lab.temporary("/usr/local/sbin/squeue", "#!/bin/sh\necho broken >&2; exit 1\n"):
        done = lab.run("/etc/jobwarden/sweep >/dev/null", check=False)
    assert (done.returncode, "broken" in done.stderr) == (1, True)


def test_absent_removes_all_that_was_added_and_keeps_the_logs(lab, site, deployed):
    site(state="absent")
    assert {host: installed_files(lab, host) for host in HOSTS} == lab.at_first
    assert not any(lab.file("/etc/jobwarden", host).exists() for host in HOSTS)
    assert lab.file("/var/log/jobwarden/audit.jsonl").exists()
    assert summary(site(jobwarden_state="absent"))[0] == "master,node[1-2]: nothing to change"


def test_host_whose_python_is_too_old_for_ansible_is_given_one(lab, old_python):
    """node1 is made to look like RHEL 8: no Python that will run, and a dnf that has only python39."""
    dnf = f'#!/bin/sh\ntest "$3" = python39 && ln -s {old_python} /usr/local/bin/python3.9\n'
    lab.run("for old in /usr/{,local/}bin/python3{,.*[0-9]}; do mount --bind /bin/false $old || :; done", "node1")
    assert "tools_install_python=true" in refusal(lab, "tools", hosts="node1")
    with lab.temporary("/usr/local/bin/dnf", dnf, host="node1"):
        apply(lab, "tools", "logs", hosts="node1", tools_install_python=True)
    assert lab.run(["head", "-1", JOBWARDEN], "node1").stdout == "#!/usr/local/bin/python3.9 -IS\n"
    assert logged(lab, "submissions") == []
