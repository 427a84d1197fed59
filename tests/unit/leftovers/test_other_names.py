"""Jobs that processes know by another name than their id: a SLUID, or the id that a Flux inside them gave."""

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.plan import decide
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.rules import Rules
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.runs import Run
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.tracing import trace
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.cleanup import subjects as cleanup
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.cleanup.selection import Selection
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.sweep import subjects as sweep
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.targets import Listing
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.commands import Output
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.marks import others
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import Job, Selector, State

from tests.unit.scripted import scripted
from tests.unit.tables import ALICE, JOB, STARTED, Host, judge, observe, variables, verdicts

SLUID, ANOTHER = "sEKNKTV3WPV500", "sEKNKTV3WPV600"
ROW = Job("7", "7", JOB, "x", "alice", State.RUNNING, "RUNNING", uid=ALICE, started=STARTED, alias=SLUID)


def host_whose_step_daemons_died():
    host = Host()
    cgroup = "0::/system.slice/slurmstepd.scope/{}/step_0/user/task_0\n"
    return host, [host.add("rank", cgroup=cgroup.format(sluid)) for sluid in (SLUID, ANOTHER)]


def test_cleanup_ends_what_is_in_the_cgroup_of_its_jobs_sluid():
    host, (its, _) = host_whose_step_daemons_died()
    observation = observe([host])
    request = cleanup.Request("slurm", [Selection(Selector("7", "7"), [ROW], ())], 0, True, None)
    plan = decide(observation, cleanup.choose(request, observation, trace(observation), Rules()).rules)
    assert [pid for (_, pid), (verdict, _) in verdicts(plan).items() if verdict == "member"] == [its]


def test_sweep_suspects_only_the_sluid_that_no_listed_job_has():
    host, _ = host_whose_step_daemons_died()
    assert sweep.suspects(observe([host]), trace(observe([host])), "slurm", Listing([ROW]), Rules()).runs == [
        Run("slurm", ANOTHER)
    ]


def slurm_of(version):
    config = f"ClusterName = c\nKillWait = 30 sec\nPrivateData = none\nSLURM_VERSION = {version}\n"
    unknown = Output(1, "", "slurm_load_jobs error: Invalid job id specified\n")
    slurm = scripted("slurm", {"scontrol": config, "squeue": unknown})
    slurm.cluster_names()
    return slurm


def test_only_a_slurm_that_lists_sluids_is_asked_whether_one_is_gone():
    slurm = slurm_of("26.05.3")
    assert slurm.jobs([slurm.selector_for(Run("slurm", ANOTHER))]) == []
    assert slurm.head.asked[-1].endswith(f"--jobs={ANOTHER}")
    with pytest.raises(UsageError):
        slurm_of("25.11.7").selector_for(Run("slurm", ANOTHER))


@pytest.mark.parametrize(("is_the_hosts_scheduler", "expected"), [(False, ["member", "stray"]), (True, ["spared"])])
def test_flux_claims_processes_only_where_it_is_the_hosts_scheduler(
    monkeypatch, tmp_path, is_the_hosts_scheduler, expected
):
    monkeypatch.setattr(others, "_FLUX_RUN_DIRECTORY", tmp_path if is_the_hosts_scheduler else tmp_path / "none")
    host = Host()
    host.add("worker", env={**variables(JOB), "FLUX_JOB_ID": "f2Ab"})
    host.add("worker", env={"FLUX_JOB_ID": "f2Ab"})
    assert [verdict for verdict, _ in judge([host]).values()] == expected
