import pytest
from ansible import context
from ansible_collections.jobwarden.hpc.plugins.filter.as_typed import as_typed


@pytest.mark.parametrize(
    ("written", "later", "value", "expected"),
    [
        ("!unsafe 'job': !unsafe '1234_5'", [], 12345, "1234_5"),
        ("!unsafe 'job': !unsafe '7.10'", [], 7.1, "7.10"),
        ("!unsafe 'job': !unsafe ''", [], None, ""),
        ("job: 1234_5", [], 12345, 12345),
        ("job: !unsafe 1234_5", [], 12345, 12345),
        ("other: !unsafe '1234_5'", [], 12345, 12345),
        ("job: !unsafe '99'", [], 12345, 12345),
        ("job: !unsafe '1234_5'", ["{job: 12345}"], 12345, 12345),
        ('{\n\t"job": 12345}', [], 12345, 12345),
        ("", [], 12345, 12345),
    ],
)
def test_only_quoted_text_that_gave_this_very_value_is_restored(tmp_path, monkeypatch, written, later, value, expected):
    (tmp_path / "extravars").write_text(written)
    monkeypatch.setattr(context, "CLIARGS", {"extra_vars": (f"@{tmp_path}/extravars", *later)})
    assert as_typed(value, "job") == expected
