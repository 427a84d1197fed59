import pytest

from tests.unit.simulation import Cluster


@pytest.fixture
def fleet(monkeypatch, tmp_path):
    return Cluster(monkeypatch, tmp_path)
