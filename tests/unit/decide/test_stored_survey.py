import json
import math
from pathlib import Path

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.stored_survey import StoredSurvey

from tests.unit.tables import ALICE, BOB, JOB

# Users have files like this one. It must open in every later release.
VERSION_1 = json.loads(Path(__file__).with_name("survey-version-1.json").read_text())


def test_version_1_opens_whole():
    record = StoredSurvey.decode(VERSION_1, author=0, name="x.json", finished=False)
    assert [(t.subject, t.uid, t.latest) for t in record.targets] == [(JOB, ALICE, math.inf)]
    assert json.loads(json.dumps(record.encode())) == VERSION_1


@pytest.mark.parametrize(("author", "believed"), [(ALICE, 1), (BOB, 0)])
def test_another_users_record_speaks_only_for_their_own_processes(author, believed):
    record = StoredSurvey.decode(VERSION_1, author, name="", finished=False)
    assert (record.targets, record.hosts) == ([], [])
    assert len(record.links) == len(record.remembered["node2"]) == len(record.files["node2"]) == believed
