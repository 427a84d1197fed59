"""What logind's files say of an ssh session."""

import time

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import origins, proc

CGROUP = "0::/user.slice/user-2001.slice/session-4.scope\n"


@pytest.mark.parametrize(("slept", "since"), [(0, 50 * proc.TICKS), (3600, 0)])
def test_session_has_no_time_on_a_host_that_has_been_suspended(tmp_path, monkeypatch, slept, since):
    (tmp_path / "4").write_text("UID=2001\nREMOTE_HOST=10.0.0.1\nSERVICE=sshd\nMONOTONIC=50000000\n")
    monkeypatch.setattr(origins, "SESSIONS", str(tmp_path))
    monkeypatch.setattr(time, "clock_gettime", {time.CLOCK_MONOTONIC: 60, time.CLOCK_BOOTTIME: 60 + slept}.get)
    assert origins.sessions([CGROUP]) == {CGROUP: (2001, "10.0.0.1", since)}
