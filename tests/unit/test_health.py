"""Which processes make a health check ask the scheduler."""

import subprocess
import sys

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.rules import Rules
from ansible_collections.jobwarden.hpc.plugins.module_utils.health import suspects

from tests.unit.tables import JOB, OTHER, STARTED, Host, variables


def login(host):
    return host.add("-bash", host.add("sshd", uid=0), name="bash", tty=True)


def stopped_supervisor(host):
    supervisor = host.stats[host.job(OTHER)].ppid
    host.stats[supervisor] = host.stats[supervisor]._replace(state="T")


def childless_supervisor(host):
    script = host.job(OTHER)
    host.stats[script] = host.stats[script]._replace(state="Z")


NO_SUSPECTS = {
    "a child of a live job": lambda host: host.add("solver", host.job(OTHER)),
    "a live job's detached process": lambda host: host.add("solver", env=variables(JOB)),
    "a login with an ended job's variables": lambda host: host.add("vi", login(host), env=variables(OTHER)),
    "a multiplexer": lambda host: host.add("solver", host.add("tmux")),
    "a daemon of root's": lambda host: host.add("chronyd", uid=0),
    "a zombie": lambda host: host.add("solver", state="Z"),
    "a young orphan": lambda host: host.add("solver", env=variables(OTHER), born=STARTED + 990),
}
SUSPECTS = {
    "a process of a job with no supervisor": lambda host: host.add("solver", env=variables(OTHER)),
    "one in such a job's cgroup": lambda host: host.add("solver", cgroup="0::/slurm/uid_2001/job_8/step_0\n"),
    "one older than its job's supervisor": lambda host: host.add("solver", env=variables(JOB), born=STARTED - 50),
    "a detached process": lambda host: host.add("solver"),
    "one started over ssh with no terminal": lambda host: host.add("solver", host.add("sshd", uid=0)),
    "a stopped supervisor": stopped_supervisor,
    "a supervisor with no live child": childless_supervisor,
}


@pytest.mark.parametrize("case", [*NO_SUSPECTS, *SUSPECTS])
def test_suspects(case):
    host = Host()
    host.job()
    {**NO_SUSPECTS, **SUSPECTS}[case](host)
    assert len(suspects.find(host.snapshot(), Rules(), min_age=60)) == (case in SUSPECTS)


def test_check_loads_no_scheduler_and_no_transport_until_it_has_a_suspect():
    code = "import sys, ansible_collections.jobwarden.hpc.plugins.module_utils.cli.check; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in loaded if name.rpartition(".")[2] in ("schedulers", "hosts", "leftovers")] == []
