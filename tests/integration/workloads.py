"""What the tests of the workloads in tests/lab/workloads.sh share. Survivors are read from /proc."""

import contextlib
import signal

from tests.integration.cleaning import NOT_SSHD, places
from tests.lab.cluster import wait_until

# A multiplexer may be somebody's terminal, root's process is not the owner's, and a jump host looks like a login host.
MAY_STAY = ["ssh-tmux", "ssh-screen", "tmux", "named-screen", "setuid-root", "ssh-jump"]
# Once its connection is gone, nothing tells it from a person's.
WITH_A_TERMINAL = ["ssh-tt"]
# Without systemd, nothing shows who started these. An ssh master that persists writes its title over its variables.
NEED_SYSTEMD = ["env-i", "perl-title", "setproctitle", "own-sshd", "ssh-persist"]
OVER_SSH = ["ssh", "ssh-f", "ssh-nohup", "ssh-self", "ssh-master", "pdsh", "parallel", "paramiko"]
WITH_VARIABLES = [
    *("setsid", "nohup", "stopped", "pty", "ssh-agent", "gpg-agent", "dbus", "multiprocessing", "no-dump"),
    *("zombie-leader", "odd-name", "setuid", "user-namespace", "bubblewrap", "bubblewrap-clean"),
]
ALL = [*OVER_SSH, *WITH_A_TERMINAL, *WITH_VARIABLES, *NEED_SYSTEMD, *MAY_STAY]


def start(cluster, scheduler, names, user="alice"):
    """One job that runs all of these, one after another: sshd refuses too many logins at once."""
    # The shell says the word, so that no grep is still there once it has been said.
    script = "".join(f"{{ /srv/bin/workloads.sh {name} & }} | grep -q ready && echo ready\n" for name in names)
    job = cluster.submit(scheduler, script + "exec sleep 3000", nodes=2, user=user)
    cluster.wait_for_output(scheduler, job, times=len(names), user=user)
    return job


def alive(cluster, user="alice"):
    """The user's processes, but for her sshds, and the one that became root."""
    found = cluster.processes(user, NOT_SSHD.replace("sshd: ", r"sshd(-session)?: \w+@"))
    return found | cluster.processes("root", r"^\S*odd-setuid root")


def unnamed(cluster, result, user="alice"):
    """What is alive, and is not in a result. Some die a moment after what they were attached to."""
    named = {(row["host"], row["pid"]) for row in result["processes"]}
    with contextlib.suppress(AssertionError):
        wait_until(lambda: places(alive(cluster, user)) <= named, "the rest to end", 5)
    return {process for process in alive(cluster, user) if (process.host, process.pid) not in named}


def assert_gone(cluster, result, user="alice", but=frozenset()):
    with contextlib.suppress(AssertionError):
        wait_until(lambda: alive(cluster, user) <= but, "the rest to end", 5)
    left_alive = [(row["command"], row["why"]) for row in result["processes"] if row["result"] == "left"]
    assert alive(cluster, user) - but == set(), (left_alive, result["notes"])


def end_roots(cluster):
    cluster.signal(cluster.processes("root", r"^\S*odd-setuid root"), signal.SIGKILL)
