"""`jobwarden doctor`, and progress on a terminal."""

LAB = {"nodes": 2}


def doctor(cluster, *arguments, **options):
    checks = cluster.jobwarden("doctor", *arguments, **options)["checks"]
    return [f"{check['status']} {check['check']}: {check['message']} {check['fix']}".strip() for check in checks]


def mentions(lines, start, *words):
    return any(line.startswith(start) and all(word in line for word in words) for line in lines)


def test_healthy_cluster_passes_and_is_told_why_it_leaks(cluster, scheduler):
    lines = doctor(cluster, "--scheduler", scheduler)
    assert {"ok hosts: 2 of 2 answer", "ok listing: complete, with 0 jobs", "ok log: /var/log/jobwarden"} < set(lines)
    fixes = {"slurm": ["proctrack/cgroup", "pam_slurm_adopt"], "gridengine": ["ADDGRP_KILL", "environments loose span"]}
    assert all(mentions(lines, "warn leaks", fix) for fix in fixes[scheduler])
    assert not cluster.file("/var/log/jobwarden").exists()


def test_advice_goes_once_it_is_followed(cluster):
    cluster.run("qconf -sconf | sed 's/^execd_params.*/execd_params ENABLE_ADDGRP_KILL=true/' >/tmp/global")
    cluster.run("qconf -Mconf /tmp/global; qconf -mattr pe control_slaves TRUE loose")
    assert "ok leaks: no setting is known to cause any" in doctor(cluster, "--scheduler", "gridengine")


def test_each_fault_is_named_with_its_fix(cluster):
    assert mentions(doctor(cluster, status=1), "fail scheduler", "gridengine and slurm")
    assert mentions(doctor(cluster, "--scheduler", "slurm", "--python", "/none", status=1), "fail python", "node[1-2]")
    assert mentions(doctor(cluster, "--scheduler", "slurm", user="alice"), "warn privileges", "only your own jobs")
    with cluster.temporary("/home/root/.sge_qstat", "-l h=node1\n"):
        assert mentions(doctor(cluster, "--scheduler", "gridengine", status=1), "fail listing", ".sge_qstat")
    with cluster.frozen("node2", "sshd"), cluster.temporary("/var/log/jobwarden", ""):
        lines = doctor(cluster, "--scheduler", "slurm", "--deadline", "4", status=1)
    assert mentions(lines, "fail hosts: node2", "timed out")
    assert mentions(lines, "fail log", "/var/log/jobwarden")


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
