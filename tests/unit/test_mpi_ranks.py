"""The rank variables of MPIs that the test cluster cannot run."""

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide import mpi


@pytest.mark.parametrize(
    ("assignments", "expected"),
    [
        ("MVP_COMM_WORLD_RANK=5 MVP_COMM_WORLD_LOCAL_RANK=1 MVP_COMM_WORLD_SIZE=8", ("MVAPICH", "", 5, 1, 8)),
        ("MV2_COMM_WORLD_RANK=5 MV2_COMM_WORLD_LOCAL_RANK=1 MV2_COMM_WORLD_SIZE=8", ("MVAPICH", "", 5, 1, 8)),
        ("MPIRUN_RANK=0 MPIRUN_NPROCS=8", ("MVAPICH", "", 0, None, 8)),
        ("PMI_KVS=k PMI_RANK=5 PMI_SIZE=8", ("MPICH2", "k", 5, None, 8)),
        ("PALS_APID=a-1 PALS_RANKID=5 PALS_LOCAL_RANKID=1 PMI_SIZE=8", ("PALS", "pals-a-1", 5, 1, 8)),
        (
            "PALS_APID=70 PALS_RANKID=5 PMI_JOBID=7 PMI_RANK=5 PMI_SIZE=8 SLURM_JOB_ID=7 SLURM_STEP_ID=0",
            ("srun", "slurm.cray.7.0", 5, None, 8),
        ),
    ],
)
def test_rank_is_read_from_the_variables_that_a_listing_asks_for(assignments, expected):
    wanted = {"SLURM_JOB_ID"} | {name for each in mpi.ALL for name in (*each.variables, *each.rank_variables)}
    env = {name: value for name, value in (word.split("=") for word in assignments.split()) if name in wanted}
    assert [rank for each in mpi.ALL if (rank := each.rank(env))] == [expected]
