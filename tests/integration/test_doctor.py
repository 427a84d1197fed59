"""`jobwarden doctor`, and progress on a terminal."""

import contextlib
import re

import pytest

from tests.integration.cleaning import serial
from tests.lab.cluster import wait_until

LAB = {"nodes": 2}
pytestmark = pytest.mark.on("current", "classic")


def doctor(cluster, *arguments, **options):
    checks = cluster.jobwarden("doctor", *arguments, **options)["checks"]
    return [f"{check['status']} {check['check']}: {check['message']} {check['fix']}".strip() for check in checks]


def mentions(lines, start, *words):
    return any(line.startswith(start) and all(word in line for word in words) for line in lines)


def leaks(cluster, scheduler, workload, *options):
    """Whether a plain delete leaves something of a workload, once the job has left the queue."""
    cluster.delete(scheduler, cluster.start_workload(scheduler, workload, *options))
    found = bool(cluster.processes(matching="^sleep 3000"))
    cluster.reset()
    return found


@contextlib.contextmanager
def restored(cluster, *paths):
    """Put files back on the nodes afterwards."""
    files = [cluster.file(path, node) for path in paths for node in cluster.nodes]
    before = {file: file.read_text() for file in files}
    try:
        yield
    finally:
        for file, text in before.items():
            file.write_text(text)


def on_nodes(cluster, command):
    for node in cluster.nodes:
        cluster.run(command, node)


def test_healthy_cluster_passes_and_is_told_why_it_leaks(cluster, scheduler):
    lines = doctor(cluster, "--scheduler", scheduler)
    assert {"ok hosts: 2 of 2 answer", "ok listing: complete, with 0 jobs", "ok log: /var/log/jobwarden"} < set(lines)
    fixes = {
        ("slurm", "classic"): ["proctrack/cgroup", "Add Contain", "UsePAM yes", "libpam-slurm-adopt"],
        ("slurm", "current"): ["libpam-slurm-adopt", "pam_systemd in /etc/pam.d/common-session"],
    }.get((scheduler, cluster.release), ["environments loose span"])
    warnings = [line for line in lines if line.startswith("warn leaks")]
    assert len(warnings) == len(fixes) and all(fix in line for fix, line in zip(fixes, warnings)), warnings
    assert mentions(lines, "warn logind: node[1-2]", "RemoveIPC=no") == (cluster.release == "current")
    assert not cluster.file("/var/log/jobwarden").exists()


@pytest.mark.on("current")
def test_advice_on_pam_stops_the_leak_and_then_goes(cluster):
    assert leaks(cluster, "slurm", "ssh-nohup")
    with restored(cluster, "/etc/pam.d/sshd", "/etc/pam.d/common-session"):
        on_nodes(cluster, "echo account required pam_slurm_adopt.so >>/etc/pam.d/sshd")
        lines = doctor(cluster, "--scheduler=slurm")
        assert mentions(lines, "warn leaks: node[1-2]: pam_systemd takes a login out", "/etc/pam.d/common-session")
        on_nodes(cluster, "sed -i '/pam_systemd/s/^/#/' /etc/pam.d/common-session")
        assert not leaks(cluster, "slurm", "ssh-nohup")
        with cluster.slurm_setting("PrologFlags=RunInJob"):
            lines = doctor(cluster, "--scheduler=slurm")
        assert "ok leaks: no setting is known to cause any" in lines
        assert not mentions(lines, "warn")

        # A user with no job is not let in, and must not knock: sshd would lock the head out.
        log = cluster.file("/var/log/sshd.log", "node1")
        before = log.read_text().count("alice")
        assert mentions(doctor(cluster, "--scheduler=slurm", user="alice"), "warn hosts: node[1-2]", "no job there")
        assert log.read_text().count("alice") == before


@pytest.mark.on("current")
def test_advice_on_logind_keeps_a_running_jobs_shared_memory_and_a_users_doctor_never_costs_it(cluster):
    segment = cluster.file("/dev/shm/segment", "node1")

    def is_logged_in():
        return "alice" in cluster.run("loginctl list-users", "node1").stdout

    def outlasts(command):
        cluster.run("touch /dev/shm/segment", "node1", "alice")
        cluster.run(command, user="alice")
        wait_until(lambda: not is_logged_in(), "logind to see her leave")
        return segment.exists()

    def configure(line):
        cluster.run(f"echo {line} >>/etc/systemd/logind.conf; systemctl restart systemd-logind", "node1")

    serial(cluster, "slurm")
    with restored(cluster, "/etc/systemd/logind.conf"):
        configure("UserStopDelaySec=0")
        assert outlasts("jobwarden doctor --scheduler slurm | grep 'logind *node1: .*shared memory'")
        assert not outlasts("ssh node1 true")
        configure("RemoveIPC=no")
        assert outlasts("ssh node1 true")
        assert mentions(doctor(cluster, "--scheduler=slurm"), "warn logind: node2: ")
    cluster.run("systemctl restart systemd-logind", "node1")


@pytest.mark.slow
def test_advice_on_grid_engines_extra_group_stops_the_leak_and_then_goes(cluster):
    def configure(value):
        edit = f"s/^execd_params.*/execd_params ENABLE_ADDGRP_KILL={value}/"
        cluster.run(f"qconf -sconf | sed '{edit}' >/tmp/global; qconf -Mconf /tmp/global")

    configure("false")
    assert mentions(doctor(cluster, "--scheduler=gridengine"), "warn leaks: ENABLE_ADDGRP_KILL is off")
    wait_until(lambda: leaks(cluster, "gridengine", "setsid"), "the nodes to read the configuration")
    configure("true")
    wait_until(lambda: not leaks(cluster, "gridengine", "setsid"), "the nodes to read the configuration")
    cluster.run("qconf -mattr pe control_slaves TRUE loose")
    try:
        assert "ok leaks: no setting is known to cause any" in doctor(cluster, "--scheduler", "gridengine")
    finally:
        cluster.run("qconf -mattr pe control_slaves FALSE loose")


def test_dead_node_is_a_warning_and_known_states_are_named(cluster):
    with cluster.frozen("node2", "sshd"):
        said = cluster.run("jobwarden doctor --scheduler slurm --deadline 6").stdout
        assert re.search(r"warn +hosts +node2: .*timed out", said) and said.endswith("jobwarden will work here.\n")
        with cluster.frozen("node2", "slurmd"):  # a node that answers a ping returns to service
            cluster.run("scontrol update nodename=node2 state=down reason=fan")
            try:
                lines = doctor(cluster, "--scheduler=slurm", "--deadline=6")
            finally:
                cluster.run("scontrol update nodename=node2 state=resume")
    wait_until(lambda: cluster.run("sinfo -hr -t idle -o %D").stdout == "2\n", "Slurm to hear from it again")
    assert "ok hosts: 1 of 1 answer" in lines
    assert mentions(lines, "warn hosts: node2: known to be down", "fan")


def test_each_fault_is_named_with_its_fix(cluster):
    assert mentions(doctor(cluster, status=1), "fail scheduler", "gridengine and slurm")
    lines = doctor(cluster, "--scheduler", "slurm", "--python", "/none", status=1)
    assert mentions(lines, "fail python: node[1-2]", "Install the package python3.11 on RHEL 8")
    assert mentions(doctor(cluster, "--scheduler", "slurm", user="alice"), "warn privileges", "only your own jobs")
    with cluster.temporary("/home/root/.sge_qstat", "-l h=node1\n"):
        assert mentions(doctor(cluster, "--scheduler", "gridengine", status=1), "fail listing", ".sge_qstat")
    with cluster.temporary("/var/log/jobwarden", ""):
        assert mentions(doctor(cluster, "--scheduler", "slurm", status=1), "fail log", "/var/log/jobwarden")


def test_slow_work_shows_progress_on_a_terminal_and_nothing_in_a_pipe(cluster):
    command = "jobwarden cleanup --scheduler slurm --deadline 4 7001"
    with cluster.frozen("node2", "sshd"):
        terminal = cluster.run(["script", "-qc", command, "/dev/null"], env={"TERM": "xterm"}, check=False).stdout
        piped = cluster.run(command, env={"TERM": "xterm"}, check=False)
    progress, _, rest = terminal.rpartition("\x1b[K")
    assert "surveying: 1 of 2 hosts" in progress
    assert (rest, piped.stderr) == (piped.stdout, "")


def test_managed_log_directory_that_is_not_mounted_fails_for_root_and_for_a_user(cluster):
    settings = '{"log_dir": "/tmp/not mounted", "log_managed": true}'
    with cluster.temporary("/etc/jobwarden/logs.json", settings, mode=0o644):
        for user in ("root", "alice"):
            assert mentions(doctor(cluster, "--scheduler=slurm", status=1, user=user), "fail log", "/tmp/not mounted")
