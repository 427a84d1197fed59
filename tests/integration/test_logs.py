import json
import os
import socket
import time

import pytest

from tests.integration.deploying import JOBWARDEN, apply, logged, refusal
from tests.lab.cluster import Cluster

SHARE = "/srv/jobwarden logs"
DIRECTORY = f"{SHARE}/node1"
APPEND = """
import json, sys
sys.path.insert(0, "/usr/local/lib/jobwarden/current/jobwarden.pyz")
from jobwarden.node import audit
audit.append(sys.argv[1], [json.loads(sys.argv[2])])
"""


@pytest.fixture(scope="module")
def lab(needs_root):
    with Cluster(1, schedulers="") as cluster:
        cluster.run(["mkdir", SHARE])
        syslog = {"logs_syslog": True, "logs_syslog_socket": "/run/syslog"}
        apply(cluster, "tools", "logs", hosts="all", logs_dir=SHARE, logs_shared=True, logs_keep_months=2, **syslog)
        yield cluster


def append(lab, log, user="root", host="node1", check=True, **entry):
    return lab.run(["/usr/bin/python3", "-I", "-c", APPEND, log, json.dumps(entry)], host, user, check=check)


def users_file(log, uid):
    return f"{DIRECTORY}/users/{log}.{uid}.{time.strftime('%Y-%m', time.gmtime())}.jsonl"


def test_root_reads_every_hosts_and_users_entries_and_a_user_only_her_own(lab):
    for number, (user, host) in enumerate([("alice", "node1"), ("root", "head"), ("bob", "node1"), ("alice", "head")]):
        append(lab, "submissions", user, host, job=number)
    seen = [(row["job"], row["author"], row["logged_on"]) for row in logged(lab, "submissions")]
    assert seen == [(0, "alice", "node1"), (1, "root", "master"), (2, "bob", "node1"), (3, "alice", "master")]
    assert [row["job"] for row in logged(lab, "submissions", user="alice")] == [0, 3]


@pytest.mark.parametrize("deed", ["cat {}", "echo >>{}", "rm -f {}", "mv {} {}.gone", "truncate -s 0 {}"])
def test_user_can_neither_read_nor_change_nor_remove_anothers_entries(lab, deed):
    append(lab, "signals", "alice")
    append(lab, "signals")
    for path in (users_file("signals", 2001), f"{DIRECTORY}/signals.jsonl"):
        before = lab.file(path).read_text()
        assert lab.run(deed.replace("{}", f"'{path}'"), "node1", "bob", check=False).returncode != 0
        assert lab.file(path).read_text() == before


@pytest.mark.parametrize(
    "squat", ["echo '{entry}' >'{path}'; chmod 666 '{path}'", "mkfifo -m 666 '{path}'", "ln -s /tmp/x '{path}'"]
)
def test_taking_anothers_file_name_neither_forges_nor_catches_nor_blocks_her_entries(lab, squat):
    lab.run(f"rm -f '{DIRECTORY}'/users/epilog.*", "node1")
    forged = json.dumps({"time": "2000", "who": "alice", "author": "alice", "job": "forged"})
    lab.run(squat.format(entry=forged, path=users_file("epilog", 2001)), "node1", "bob")
    append(lab, "epilog", "alice", job="real")
    seen = {row["job"]: (row["author"], row["who"]) for row in logged(lab, "epilog", check=False)}
    assert seen == {"real": ("alice", "alice"), **({"forged": ("bob", "bob")} if "echo" in squat else {})}


@pytest.mark.parametrize("user", ["root", "alice"])
@pytest.mark.parametrize(
    ("cause", "breakage"),
    [
        ("No such file", "mount -t tmpfs tmpfs '{0}'"),
        (
            "No space",
            "mount -t tmpfs -o size=4k tmpfs '{0}'; mkdir -pm 1777 '{1}/users'; head -c 4096 /dev/zero >'{0}/x'",
        ),
    ],
)
def test_missing_or_full_disk_is_reported_and_the_entry_is_kept_elsewhere(lab, user, cause, breakage):
    lab.run(breakage.format(SHARE, DIRECTORY), "node1")
    try:
        done = append(lab, "audit", user, check=False, job=f"{user} {cause}")
        assert lab.file(DIRECTORY, "node1").exists() == (cause == "No space")
    finally:
        lab.run(["umount", SHARE], "node1")
    assert (done.returncode, cause in done.stderr, "the entries are in /var/" in done.stderr) == (1, True, True)
    assert [row["author"] for row in logged(lab, "audit") if row.get("job") == f"{user} {cause}"] == [user]


def test_each_entry_is_copied_to_syslog(lab):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind(str(lab.file("/run/syslog", "node1")))
        syslog.settimeout(60)
        append(lab, "audit", job="a\nb")
        header, _, line = syslog.recv(4096).decode().partition(": ")
    assert header.startswith("<86>jobwarden-audit[")
    assert json.loads(line)["job"] == "a\nb"


def test_rotation_keeps_entries_readable_until_they_expire(lab):
    def rotate():
        lab.run("logrotate --force --state /tmp/rotation /etc/logrotate.d/jobwarden", "node1")
        return {row.get("job") for row in logged(lab, "audit")} & {"root's", "old", "recent"}

    append(lab, "audit", job="root's")
    append(lab, "audit", "alice", job="recent")
    append(lab, "audit", "bob", job="old")
    os.utime(lab.file(users_file("audit", 2002)), (0, time.time() - 70 * 86400))
    assert [rotate() for _ in range(3)] == [{"root's", "recent"}, {"root's", "recent"}, {"recent"}]


def test_damaged_line_is_reported_and_hides_no_other(lab):
    lab.run(f"printf '{{\"torn' >>'{DIRECTORY}/signals.jsonl'", "node1")
    append(lab, "signals", job="after")
    done = lab.run([f"{JOBWARDEN}-logs", "signals", "--author", "root"], "node1", check=False)
    assert (done.returncode, "signals.jsonl" in done.stderr, '"after"' in done.stdout) == (1, True, True)
    assert "alice" not in done.stdout


def test_directory_that_is_not_ours_or_not_mounted_is_refused(lab):
    assert "directory of jobwarden's own" in refusal(lab, "logs", logs_dir="/var/log")
    assert "Mount the shared file system" in refusal(lab, "logs", logs_dir="/mnt/jobwarden", logs_shared=True)


def test_missing_logrotate_is_noticed_under_a_login_shell_that_is_csh(lab):
    lab.run(
        "mv /etc/logrotate.conf /tmp; cp /etc/passwd /tmp; sed -i '/^root:/s|[^:]*$|/bin/tcsh|' /etc/passwd", "node1"
    )
    try:
        said = apply(lab, "logs", logs_dir="/tmp/jobwarden", options=["--check", "-e", "ansible_ssh_args="]).stderr
    finally:
        lab.run("mv /tmp/logrotate.conf /etc; cat /tmp/passwd >/etc/passwd", "node1")
    assert "has no logrotate" in said
