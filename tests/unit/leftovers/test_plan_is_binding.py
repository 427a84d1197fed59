"""Over generated fleets, a real run signals all that its dry run would end, and nothing else."""

import tempfile

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.brakes import Brakes
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.decide.test_guards import build, tables
from tests.unit.simulation import Cluster, Node, row
from tests.unit.tables import OTHER

FRONTS = {
    "cleanup": lambda fleet, **how: fleet.clean("7", **how),
    "sweep": lambda fleet, **how: fleet.sweep(**how),
    "sweep of strays": lambda fleet, **how: fleet.sweep(Brakes(kill_strays=True, exempt_commands=["mpirun"]), **how),
}


@pytest.mark.parametrize("front", FRONTS)
@settings(max_examples=120)
@given(tables, st.booleans())
def test_what_the_plan_spares_is_never_signalled_and_what_it_ends_is(front, drawn, is_listed):
    with pytest.MonkeyPatch.context() as monkeypatch, tempfile.TemporaryDirectory() as directory:
        fleet = Cluster(monkeypatch, directory, len(drawn))
        for name, some in zip(fleet.nodes, drawn):
            fleet.nodes[name] = build(name, some, Node)
        hosts = tuple(fleet.nodes)
        fleet.rows = [row(OTHER, hosts=hosts), *([row(hosts=hosts)] if is_listed and front == "cleanup" else [])]
        planned = FRONTS[front](fleet, dry_run=True)
        FRONTS[front](fleet)
    assert fleet.signalled() == {
        (each["host"], each["pid"]) for each in planned["processes"] if each["result"] == "would end"
    }
