import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import JobwardenError
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import settings


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ({"exempt_commands": ["sleep ", "\tmy tool *\u00a0"]}, {"exempt_commands": ["sleep", "my tool *"]}),
        ({"exempt_users": [" alice", 2002]}, {"exempt_users": ["alice", 2002]}),
        ({"pause_file": "/etc/stop ", "scheduler": " slurm"}, {"pause_file": "/etc/stop", "scheduler": "slurm"}),
        ({"version": 1, "min_age": 1.5}, {"min_age": 1.5}),
    ],
)
def test_settings_mean_what_was_meant(typed, read):
    assert settings.checked(typed, "file") == read


@pytest.mark.parametrize(
    ("typed", "complaint"),
    [
        ({"version": 2, "new": 1}, "version is 2; this jobwarden reads the number 1"),
        ({"exempt_commands": ["sleep\u200b"]}, "hidden character"),
        ({"exempt_commands": ["sleep\nvim"]}, "hidden character"),
        ({"exempt_users": [True]}, "text or a number"),
        ({"pause_file": "pause"}, "absolute path"),
        ({"min_age": -1}, "write it like 0"),
        ({"min_age": float("nan")}, "write it like 0"),
        ({"enforce": "false"}, "write it like true"),
    ],
)
def test_setting_that_would_protect_nothing_is_refused(typed, complaint):
    with pytest.raises(JobwardenError, match=complaint):
        settings.checked(typed, "file")
