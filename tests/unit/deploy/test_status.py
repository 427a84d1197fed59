import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.deploy import status


@pytest.mark.parametrize(("deployed_for", "problems"), [(600, 0), (3600, 1)])
def test_timer_that_has_never_finished_a_sweep_is_a_problem_once_three_were_due(deployed_for, problems):
    result = {"timer": {"kind": "cron", "alive": True, "minutes": 15}, "last_sweep": None}
    assert len(list(status._head_problems(result, deployed_for))) == problems
