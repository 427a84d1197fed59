from tests.lab.cluster import ROOT

LAB = {"nodes": 1, "schedulers": ""}


def test_demo_needs_no_root_and_no_scheduler(cluster):
    shown = cluster.run([ROOT / "tests/demo/demo.sh"], user="alice").stdout
    before, _, after = shown.partition("What is left")
    assert "ended 3 processes" in before
    assert "demo-" not in after
