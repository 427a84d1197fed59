"""systemd cannot be the test cluster's pid 1. It verifies the units, and a stand-in takes systemctl's orders."""

import pytest

from tests.integration.cleaning import recap
from tests.integration.deploying import apply, install
from tests.lab.cluster import Cluster

TIMER = "/etc/systemd/system/jobwarden-sweep.timer"
SYSTEMCTL = """#!/bin/sh
case $1 in
    show) echo LoadState=loaded; test -e /run/active && echo ActiveState=active || echo ActiveState=inactive ;;
    is-enabled) test -e /run/enabled && echo enabled || { echo disabled; exit 1; } ;;
    enable) touch /run/enabled ;;
    disable) rm /run/enabled ;;
    start | restart) test -e /run/reloaded && touch /run/active ;;
    stop) rm /run/active ;;
    daemon-reload) touch /run/reloaded ;;
esac
"""


@pytest.fixture(scope="module")
def lab(needs_root):
    install("systemd")
    with Cluster(1, schedulers="") as cluster:
        yield cluster


def test_timer_replaces_cron_runs_the_sweep_and_is_stopped_when_removed(lab):
    def role(**variables):
        said = apply(lab, "sweep_timer", hosts="head", sweep_timer_command="/bin/echo", **variables).stdout
        return recap(said)["master"]["changed"]

    def states():
        return [lab.file(path).exists() for path in (TIMER, "/run/enabled", "/run/active")]

    lab.write("/srv/bin/systemctl", SYSTEMCTL)
    lab.write("/etc/cron.d/jobwarden-sweep", "")
    lab.run(["mkdir", "-p", "/run/systemd/system"])
    role(jobwarden_enforce=True)
    assert states() == [True] * 3
    assert not lab.file("/etc/cron.d/jobwarden-sweep").exists()
    assert "jobwarden" not in lab.run(["systemd-analyze", "verify", "--man=no", TIMER]).stderr
    assert lab.run(["/etc/jobwarden/sweep"]).stdout.splitlines()[1:] == ["sweep"]
    assert role(jobwarden_enforce=True) == 0
    role(state="absent")
    assert states() == [False] * 3
