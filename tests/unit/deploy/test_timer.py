import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.deploy import timer
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import JobwardenError
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.brakes import Brakes

PROTECTED = [
    {"hosts": ["db", "node3.example"], "protections": {"enforce": False}},
    {
        "hosts": ["node3", "cn4", "10.0.0.4"],
        "protections": {"min_age": 600, "keep_strays": True, "exempt_users": ["b"]},
    },
]


@pytest.mark.parametrize(
    ("names", "enforce", "kill_strays", "min_age", "users"),
    [
        (["node1", "10.0.0.1"], True, True, 60, ["a"]),
        (["node3"], False, False, 600, ["a", "b"]),
        (["gpu4", "10.0.0.4"], True, False, 600, ["a", "b"]),
    ],
)
def test_host_has_the_protections_of_each_of_its_names(names, enforce, kill_strays, min_age, users):
    given = Brakes(kill_strays=True, min_age=60, exempt_users=["a"])
    found = timer.brakes(timer.Plan(15, True, [], PROTECTED), given)(names)
    assert (found.enforce, found.kill_strays, found.min_age, found.exempt_users) == (
        enforce,
        kill_strays,
        min_age,
        users,
    )


@pytest.mark.parametrize("text", ["", "[]", '{"version": 1}', '{"version": 2}'])
def test_protections_that_cannot_be_read_stop_the_sweep(tmp_path, text):
    (tmp_path / "plan").write_text(text)
    with pytest.raises(JobwardenError, match="cannot be read"):
        timer.read(str(tmp_path / "plan"))
