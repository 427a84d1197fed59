"""Signals reach only the process that was judged, with pidfds and without."""

import pytest

LAB = {"nodes": 1, "schedulers": ""}
REUSE = """
import os, signal, subprocess
from ansible_collections.jobwarden.hpc.plugins.module_utils.processes import proc, signals
{prepare}
first = subprocess.Popen(["sleep", "60"])
identity = first.pid, proc.start_time(first.pid)
assert not signals.wait([identity], 0.05)
assert signals.send(*identity, signal.SIGKILL) and signals.wait([identity], 30)
first.wait()
with open("/proc/sys/kernel/ns_last_pid", "w") as last:
    last.write(str(first.pid - 1))
second = subprocess.Popen(["sleep", "60"])
assert second.pid == first.pid
print(signals.send(*identity, signal.SIGKILL), signals.wait([identity], 0), second.poll())
second.kill()
"""
LATE = """
from ansible_collections.jobwarden.hpc.plugins.module_utils.cleanup.reaper import reap
from ansible_collections.jobwarden.hpc.plugins.module_utils.processes import proc
reap([[]], {{}}, [], [], {{}}, {boot_id}, 0, proc.uptime() + {margin}, 1, "root")
"""


@pytest.mark.parametrize("prepare", ["", "del os.pidfd_open"], ids=["pidfd", "old kernel"])
def test_process_that_took_over_a_pid_is_not_signalled(lab, prepare):
    assert lab.run(["python", "-c", REUSE.format(prepare=prepare)], "node1").stdout.split() == ["False", "True", "None"]


@pytest.mark.parametrize(("boot_id", "margin"), [("'another boot'", 60), ("proc.boot_id()", -1)])
def test_request_that_arrives_after_a_reboot_or_too_late_is_refused(lab, boot_id, margin):
    done = lab.run(["python", "-c", LATE.format(boot_id=boot_id, margin=margin)], "node1", check=False)
    assert "nothing was signalled" in done.stderr
