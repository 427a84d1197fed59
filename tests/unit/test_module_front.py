import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.module_front import job_ids


@pytest.mark.parametrize("value", ["7 8_[1,3]", " 7,8_[1,3],\r\n", ["7", ["8_[1,3]"]]])
def test_ids_are_split_outside_brackets(value):
    assert job_ids(value) == ["7", "8_[1,3]"]


@pytest.mark.parametrize("value", [12345, 7.1, True, ["7", 8], {"7": None}])
def test_id_that_is_not_text_is_refused(value):
    with pytest.raises(UsageError, match="Quote it"):
        job_ids(value)
