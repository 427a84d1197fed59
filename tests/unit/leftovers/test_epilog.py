import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.runs import Run
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.epilog import Ending, ending

SLURM = {
    "SLURM_SCRIPT_CONTEXT": "epilog_slurmd",
    "SLURM_JOB_ID": "7",
    "SLURM_JOB_UID": "2001",
    "SLURM_CLUSTER_NAME": "c",
}
GRIDENGINE = {
    "SGE_JOBEXIT_STAT": "0",
    "JOB_ID": "7",
    "SGE_TASK_ID": "3",
    "SGE_JOB_SPOOL_DIR": "/spool/active_jobs/7.3",
    "SGE_ROOT": "/sge",
    "SGE_CELL": "c",
}


def test_the_run_and_its_owner_come_from_the_scheduler():
    assert ending({**SLURM, "SLURM_JOB_RESTART_COUNT": "2"}, 0) == Ending(Run("slurm", "7"), "c", 2001, 2)
    assert ending(GRIDENGINE, 2002) == Ending(Run("gridengine", "7", "3"), "/sge/c", 2002)


@pytest.mark.parametrize(
    ("env", "uid"),
    [
        ({}, 0),
        ({**SLURM, "SLURM_SCRIPT_CONTEXT": "prolog_slurmd"}, 0),
        ({**SLURM, "SLURM_SCRIPT_CONTEXT": "epilog_task"}, 2001),
        ({**SLURM, "SLURM_JOB_UID": ""}, 0),
        ({**GRIDENGINE, "SGE_JOBEXIT_STAT": ""}, 2001),
        ({**GRIDENGINE, "JOB_ID": "8"}, 2001),
        (GRIDENGINE, 0),
        ({**GRIDENGINE, **SLURM}, 0),
    ],
)
def test_prolog_task_epilog_and_root_with_a_users_environment_are_refused(env, uid):
    with pytest.raises(UsageError):
        ending(env, uid)
