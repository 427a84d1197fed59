"""The metrics as Prometheus's own tool reads them, and the shipped alert rules on those very metrics."""

import subprocess
from concurrent.futures import ProcessPoolExecutor

import pytest
import yaml
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import JobwardenError
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers import epilog_metrics
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.sweep import metrics
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import storage

from tests.lab.cluster import ROOT

RULES = ROOT / "extensions/prometheus/alerts.yml"
ODD = 'a "b" \\ c'


class Counts(dict):
    def __missing__(self, name):
        return 0


def sweep(*rows, stuck=(), unreachable=(), failed=False):
    processes = [{"host": host, "verdict": verdict, "result": result} for host, verdict, result in rows]
    survivors = [row for row in processes if row["result"] == "survived"]
    hosts = {"unreachable": list(unreachable), "failed": []}
    shared = {"time": 0, "seconds": 1, "dry_run": False, "counts": Counts(), "groups": [], "failed": failed}
    return metrics.render(
        {**shared, "processes": processes, "stuck_processes": survivors, "hosts": hosts, "stuck": [{"held_by": stuck}]}
    )


@pytest.fixture
def epilog(tmp_path, monkeypatch):
    """Add an epilog's result, and return the metrics."""
    monkeypatch.setattr(storage, "state_directory", lambda *below: str(tmp_path.joinpath(*below)))
    monkeypatch.setattr(epilog_metrics.os, "uname", lambda: type("Uname", (), {"nodename": "node7.example.org"}))

    def add(*results, failed=False):
        processes = [{"result": result} for result in results]
        epilog_metrics.update(str(tmp_path / "epilog.prom"), {"failed": failed, "processes": processes}, 0.1)
        return (tmp_path / "epilog.prom").read_text()

    return add


def samples(text):
    return dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))


def promtool(*arguments, text=""):
    done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def alerts_are(directory, before, after, expected):
    """The metrics change after 10 minutes. `expected` is the alerts' nodes 55 minutes later."""
    before, after = samples(before), samples(after)
    series = [
        {"series": name, "values": f"{before[name] + 'x9' if name in before else '_x10'} {value}x90"}
        for name, value in after.items()
    ]
    firing = [
        {"labels": f'{{alertname="{name}", node="{node}"}}' if node else f'{{alertname="{name}"}}', "value": 1}
        for name, node in expected
    ]
    question = {"expr": 'count by (alertname, node) (ALERTS{alertstate="firing"})', "exp_samples": firing}
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [{**question, "eval_time": "65m"}]}
    (directory / "test.yml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [test]}))
    promtool("test", "rules", directory / "test.yml")


def test_promtool_finds_no_fault_in_the_metrics_or_the_rules(epilog):
    promtool("check", "metrics", text=sweep((ODD, "member", "survived"), unreachable=["node2"]) + epilog("ended"))
    promtool("check", "rules", RULES)


def test_each_fault_raises_its_alert_and_names_its_node(tmp_path, epilog):
    rows = [("node1", "member", "survived"), ("node2", "member", "would end"), ("node3", "member", "ended")]
    before = sweep(unreachable=["node5"]) + epilog()
    after = sweep(*rows, stuck=["node4"], unreachable=["node5"], failed=True) + epilog(failed=True)
    expected = {
        "SweepFailing": "",
        "SweepStale": "",
        "ProcessWillNotDie": "node1",
        "OrphansLeft": "node2",
        "JobStuck": "node4",
        "NodeNotSwept": "node5",
        "EpilogFailed": "node7",
    }
    assert len(expected) == RULES.read_text().count("- alert:")
    alerts_are(tmp_path, before, after, [(f"Jobwarden{name}", node) for name, node in expected.items()])


def test_leaks_that_were_ended_and_strays_raise_no_alert(tmp_path, epilog):
    after = sweep(("node1", "member", "ended"), ("node1", "stray", "left"), ("node2", "spared", "left"))
    fresh = after.replace("timestamp_seconds 0", "timestamp_seconds 3000")
    alerts_are(tmp_path, epilog(), fresh + epilog("ended"), [])


def test_first_epilog_of_a_node_raises_the_alert_if_it_fails(tmp_path, epilog):
    alerts_are(tmp_path, "", epilog(failed=True), [("JobwardenEpilogFailed", "node7")])


def test_epilogs_that_end_together_are_all_counted(tmp_path, epilog):
    result = {"failed": False, "processes": [{"result": "ended"}, {"result": "would end"}, {"result": "left"}]}
    with ProcessPoolExecutor(4) as pool:
        list(pool.map(epilog_metrics.update, [str(tmp_path / "epilog.prom")] * 12, [result] * 12, [0] * 12))
    counted = {name.partition("{")[0][17:]: value for name, value in samples(epilog()).items() if "_total" in name}
    assert counted == {
        "runs_total": "13",
        "failures_total": "0",
        "leaking_jobs_total": "12",
        "ended_total": "12",
        "reported_total": "12",
        "survived_total": "0",
    }
    assert (tmp_path / "epilog.prom").stat().st_mode & 0o777 == 0o644


def test_metrics_that_cannot_be_written_are_an_error_of_ours(tmp_path, epilog):
    with pytest.raises(JobwardenError, match="cannot be written"):
        epilog_metrics.update(str(tmp_path / "missing/epilog.prom"), {"failed": False}, 0)
