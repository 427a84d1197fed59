"""Signals reach only the process that was judged, with pidfds and without."""

import pytest

LAB = {"nodes": 1, "schedulers": ""}
REUSE = """
import os, signal, subprocess
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import proc, signals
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
THREADS = """
import os, threading, time
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.survey import survey
threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
if os.fork() == 0:  # a fresh zombie makes the survey watch the newest pids
    os._exit(0)
os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
snapshot = survey([os.getuid()])
assert snapshot.vanished
print([p.pid for p in snapshot.processes if p.uid == os.getuid() and p.pid not in snapshot.own])
"""
LATE = """
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.reaper import reap
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import proc
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide import codec, observation, outcome, rules
nothing = observation.Observation(), rules.Rules()
part = outcome.HostPlan("node1", *nothing, {{}}, {boot_id}, 0, proc.uptime() + {margin}, 1, {{}})
reap(codec.encode(part))
"""


@pytest.mark.parametrize("prepare", ["", "del os.pidfd_open"], ids=["pidfd", "old kernel"])
def test_process_that_took_over_a_pid_is_not_signalled(lab, prepare):
    assert lab.run(["python", "-c", REUSE.format(prepare=prepare)], "node1").stdout.split() == ["False", "True", "None"]


@pytest.mark.parametrize(("boot_id", "margin"), [("'another boot'", 60), ("proc.boot_id()", -1)])
def test_request_that_arrives_after_a_reboot_or_too_late_is_refused(lab, boot_id, margin):
    done = lab.run(["python", "-c", LATE.format(boot_id=boot_id, margin=margin)], "node1", check=False)
    assert "nothing was signalled" in done.stderr


def test_threads_and_children_of_our_own_are_never_taken_for_newborn_processes(lab):
    assert lab.run(["python", "-c", THREADS], "node1", "alice").stdout == "[]\n"
