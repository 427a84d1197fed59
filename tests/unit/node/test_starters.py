"""pbs_mom and sbatchd start every job themselves. The trees are those of real OpenPBS, Torque and volclava."""

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.rules import Rules, Target
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.runs import Run
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.epilog import Ending, ending
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import traits

from tests.unit.tables import ALICE, Host, judge

PBS = {"PBS_JOBID": "7", "PBS_ENVIRONMENT": "PBS_BATCH"}
LSF = {"LSB_JOBID": "7", "LSB_JOBINDEX": "0"}
JOBS = {
    "pbs": (["pbs_mom"], PBS),
    "torque": (["pbs_mom", "pbs_mom"], {**PBS, "PBS_VERSION": "TORQUE-6"}),  # an interactive job
    "lsf": (["sbatchd", "res"], LSF),
}


def start(host, daemons, env, daemon_uid=0):
    """The pids of the daemons, of the job's first process, and of a rank that has dropped its variables."""
    pids = [host.add(daemons[0], uid=daemon_uid)]
    pids += [host.add(name, pids[0], env=env) for name in daemons[1:]]
    first = host.add("bash", pids[-1], env=env)
    return pids, first, host.add("rank", first)


def verdicts(host, scheduler, deleted):
    run = Run(scheduler, "7")
    found = judge([host], Rules({run: Target(run, "7", ALICE, deleted=deleted)}))
    return {pid: verdict for (_, pid), (verdict, _) in found.items()}


@pytest.mark.parametrize("scheduler", JOBS)
@pytest.mark.parametrize(("deleted", "verdict"), [(True, "member"), (False, "spared")])
def test_job_lives_while_its_first_process_does_and_the_daemons_are_never_judged(scheduler, deleted, verdict):
    host = Host()
    _, first, rank = start(host, *JOBS[scheduler])

    assert verdicts(host, scheduler, deleted) == {first: verdict, rank: verdict}


@pytest.mark.parametrize(
    ("env", "daemon_uid"), [(PBS, ALICE), ({"PBS_JOBID": "7"}, 0), ({}, 0)], ids=["user's", "prologue", "copy"]
)
def test_users_program_with_the_daemons_name_and_what_is_no_job_supervise_nothing(env, daemon_uid):
    host = Host()
    start(host, ["pbs_mom"], env, daemon_uid)

    assert not any(process.traits.supervises for process in host.snapshot().processes)


@pytest.mark.parametrize(
    ("command", "env", "run"),
    [
        ("rank", {**PBS, "PBS_JOBID": "7.head"}, Run("torque", "7")),
        ("rank", {**PBS, "PBS_JOBID": "7.other"}, Run("pbs", "7")),
        ("rank", {"PBS_JOBID": "7.head"}, Run("pbs", "7.head")),
        ("lamd -H 10.0.0.1 -P 5 -sessionsuffix pbs-7[2].head.example", {}, Run("torque", "7[]", "2")),
    ],
)
def test_torque_job_is_known_by_its_server_when_a_launcher_drops_the_version(command, env, run):
    host = Host()
    host.add(command, env=env)

    _, process = traits.interpret(traits.Reading(host.stats, host.details), {"torque": ["head"]})

    assert process.traits.named_jobs == (run,)


def test_epilog_takes_the_job_and_its_owner_only_from_root():
    env = {"JOBWARDEN_EPILOG_JOB": "7[3].head.example", "JOBWARDEN_EPILOG_USER": "nobody"}

    assert ending(env, 0, "torque") == Ending(Run("torque", "7[]", "3"), "head", 65534)
    for wrong, uid in ((env, ALICE), (PBS, 0), ({**env, "JOBWARDEN_EPILOG_USER": "no such user"}, 0)):
        with pytest.raises(UsageError):
            ending(wrong, uid, "pbs")
