"""pam_slurm_adopt has to guess the job of an ssh from a login node."""

import pytest

from tests.integration.cleaning import clean, named, places, results

pytestmark = pytest.mark.slow
LAB = {"release": "current", "nodes": 2, "schedulers": "slurm", "pam": "adopt"}


def test_ssh_of_a_salloc_job_that_was_put_in_the_users_other_job_is_the_salloc_jobs(cluster):
    other = cluster.submit("slurm", "exec -a other sleep 600", "-w", "node2")
    others = named(cluster, "other")
    script = cluster.write("/srv/bin/steps", "#!/bin/sh\nsleep 1; ssh -n node2 exec -a step sleep 600\n")
    cluster.spawn(f"salloc -w node2 {script}", user="alice")
    (step,) = named(cluster, "step")
    (job,) = cluster.queue("slurm").keys() - {other}
    assert f"job_{other}/step_extern" in cluster.file(f"/proc/{step.pid}/cgroup", "node2").read_text()
    assert places([step]) <= results(clean(cluster, "slurm", job), "ended")
    assert cluster.processes("alice", "^(other|step) ") == others
