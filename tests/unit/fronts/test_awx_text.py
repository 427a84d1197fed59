"""Text on its way to AWX and back."""

import pytest
from ansible import context
from ansible.parsing.dataloader import DataLoader
from ansible_collections.jobwarden.hpc.plugins.module_utils.module_front import job_ids
from ansible_collections.jobwarden.hpc.plugins.plugin_utils import awx


def as_awx_hands_on(ids):
    return "!unsafe 'artifact':\n  !unsafe 'jobs':\n" + "".join(f"  - !unsafe '{each}'\n" for each in ids)


IDS = ["7_1", "7.10", "7.1", "1234", "010", "1_000", "7+1", "7_[1-9]", "83[].head", "7.1-9:2", "4711-935210", "1:30"]


def test_ids_of_an_artifact_are_the_same_when_any_playbook_joins_them():
    loaded = DataLoader().load(as_awx_hands_on(awx.artifact_ids(IDS)))["artifact"]["jobs"]
    assert job_ids(" ".join(map(str, loaded))) == IDS


def test_our_playbooks_get_the_text_of_any_quoted_answer_at_any_depth(tmp_path, monkeypatch):
    (tmp_path / "extravars").write_text(as_awx_hands_on(IDS))
    monkeypatch.setattr(context, "CLIARGS", {"extra_vars": (f"@{tmp_path}/extravars",)})
    assert awx.restore_text(DataLoader().load(as_awx_hands_on(IDS))) == {"artifact": {"jobs": IDS}}


def test_no_event_is_long_enough_to_be_cut():
    pieces = list(awx.events(["short", "", "x" * 2500]))
    assert [len(piece) for piece in pieces] == [5, 0, 1000, 1000, 500]


def test_reason_is_one_line_and_no_template():
    assert awx.artifact_text("pid 7 ({{ 6*7 }})\nwould not die") == "pid 7 ((( 6*7 ))) would not die"


@pytest.mark.parametrize("name", ["awx_schedule_name", "awx_parent_job_schedule_name"])
def test_schedule_is_logged_in_a_slice_too(name):
    assert awx.log_fields({"awx_job_id": 7, name: "nightly"}) == {"awx_job": "7", "awx_schedule": "nightly"}
