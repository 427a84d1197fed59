import json
import os
import shutil
from pathlib import Path

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import UnreachableError
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.head import Head
from ansible_collections.jobwarden.hpc.plugins.module_utils.logs import leaks
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import log_files, log_leaks
from ansible_collections.jobwarden.hpc.plugins.plugin_utils import leaks_page

HOUR = 3600
FIGURES = ("jobs", "processes", "not_ended", "core_hours", "gpu_hours", "avoidable_core_hours")


def seen(site, hours_ago, on="head", job_ended=None, **changes):
    """Job 7 has 4 busy ranks and a GPU on node1. Times are in hours before now."""
    names = {"event": "leak", "scheduler": "slurm", "job": "7", "uid": 0, "host": "node1", "program": "solve"}
    end = None if job_ended is None else site.now - job_ended * HOUR
    held = {"launch": "ssh", "processes": 4, "gpus": 1, "job_ended": end, "ended": False, "cores": 4}
    site.log(on, "leaks", {**names, **held, **changes, "ago": hours_ago * HOUR})


def ask(site, **options):
    return site.ask(leaks.leaks, leaks.LeakOptions(**options))


@pytest.mark.parametrize(
    ("sightings", "since", "expected"),
    [
        pytest.param([(1, {"job_ended": 3, "ended": True})], "30d", (1, 4, 0, 8, 2, 0), id="ended at first sight"),
        pytest.param([(hour, {"job_ended": 6}) for hour in (5, 4, 3, 2)], "30d", (1, 4, 4, 16, 4, 12), id="a trial"),
        pytest.param([(5, {}), (3, {}), (2, {"ended": True})], "30d", (1, 4, 0, 12, 3, 12), id="end of job unknown"),
        pytest.param([(5, {"on": "node1", "job_ended": 5}), (3, {})], "30d", (1, 4, 4, 8, 2, 8), id="epilog and sweep"),
        pytest.param([(5, {}), (4, {}), (1, {"processes": 1, "cores": 1})], "30d", (1, 4, 1, 7, 4, 7), id="ranks exit"),
        pytest.param([(9, {"job_ended": 10}), (1, {"job_ended": 10})], "3h", (1, 4, 4, 8, 2, 0), id="began earlier"),
        pytest.param([(9, {"ended": True})], "3h", (0, 0, 0, 0, 0, 0), id="before the period"),
        pytest.param([(2, {"job_ended": 3, "cores": 0, "ended": True})], "30d", (1, 4, 0, 0, 1, 0), id="asleep"),
        pytest.param(
            [(8, {"job_ended": 9, "ended": True}), (1, {"job_ended": 2, "ended": True})],
            "30d",
            (1, 4, 0, 8, 2, 0),
            id="requeued and leaked again",
        ),
    ],
)
def test_each_leak_is_counted_once(site, sightings, since, expected):
    for hours_ago, changes in sightings:
        seen(site, hours_ago, **changes)
    totals = ask(site, since=since)["totals"]
    assert tuple(totals[name] for name in FIGURES) == pytest.approx(expected, abs=0.05)


def test_rows_are_worst_first_and_the_days_add_up_to_the_total(site, monkeypatch):
    # The last noon, UTC. Near midnight the two short leaks would fall on a day that the long one fills.
    site.now -= (site.now - 43200) % 86400
    monkeypatch.setattr(Head, "now", lambda _: site.now)
    seen(site, 1, job_ended=73)
    seen(site, 1, job_ended=2, host="node3")
    seen(site, 1, job_ended=2, job="8", uid=64999, host="gpu3", program="train", launch="mpi", cores=1)

    def rows(**options):
        return [(row["name"], row["jobs"], row["core_hours"], row["launches"]) for row in ask(site, **options)["rows"]]

    assert rows() == [("root", 1, 292, {"ssh": 1}), ("64999", 1, 1, {"mpi": 1})]
    assert rows(by="program", user="64999") == [("train", 1, 1, {"mpi": 1})]
    assert rows(by="node") == [("node1", 1, 288, {"ssh": 1}), ("gpu3", 2, 5, {"mpi": 1, "ssh": 1})]
    result = ask(site)
    assert sum(day["core_hours"] for day in result["days"]) == pytest.approx(293, abs=0.01)
    assert max(day["core_hours"] for day in result["days"]) == 96
    assert sum(day["jobs"] for day in result["days"]) == 2
    assert any("qrsh -inherit" in line for line in leaks.lines(result))


def test_what_version_0_1_0_ended_is_counted_once_from_the_head_and_the_node(site):
    for host, log in (("head", "audit"), ("node2", "signals")):
        site.logs(host).mkdir(parents=True)
        shutil.copy(Path(__file__).with_name(f"{log}-version-0.1.0.jsonl"), site.logs(host) / f"{log}.jsonl")
    (row,) = ask(site, by="program", since="2024-01-01")["rows"]
    assert (row["name"], row["jobs"], row["processes"], row["launches"]) == ("rank.mpich", 2, 3, {"unrecorded": 2})


def test_user_can_charge_only_herself_and_her_nonsense_is_named(site):
    seen(site, 1, job_ended=2)
    entry = json.loads((site.logs("head") / "leaks.jsonl").read_text())
    odd = [{"cores": float("nan")}, {"gpus": "x"}, {"processes": -1}, {"job_ended": float("inf")}]
    file = site.logs("head") / "users/leaks.64999.2024-01.jsonl"
    file.parent.mkdir()
    file.write_text("".join(json.dumps({**entry, "job": str(n), **each}) + "\n" for n, each in enumerate([{}, *odd])))
    os.chown(file, 64999, 64999)
    result = ask(site)
    assert sorted((row["name"], row["jobs"]) for row in result["rows"]) == [("64999", 1), ("root", 1)]
    assert len(result["problems"]) == len(odd)


def test_page_keeps_users_text_as_text_and_names_a_silent_host(site):
    assert "No leak is logged" in leaks_page.render(ask(site))
    seen(site, 1, job_ended=24 * 200, program="<script>\x1b{{7*7}}", launch="<b>")
    site.failures["node2"] = UnreachableError("node2", "timed out")
    page = leaks_page.render(ask(site, by="program", since="52w"))
    assert "&lt;script&gt;\\x1b{{7*7}}" in page and "<script" not in page
    assert "node2: timed out; its logs were not read." in page and "for each 3 days" in page


def test_hours_that_an_unknown_end_may_hide_are_given_apart(site):
    seen(site, 3, age=5 * HOUR)
    seen(site, 2, age=6 * HOUR)
    seen(site, 2, job="8", job_ended=3, age=9 * HOUR, gpus=0)
    result = ask(site)
    totals = result["totals"]
    assert (totals["core_hours"], totals["unknown_core_hours"], totals["unknown_gpu_hours"]) == (8, 20, 5)
    assert "may have held up to 20.0 core-hours and 5.0 GPU-hours more" in result["summary"]
    assert ask(site, since="4h")["totals"]["unknown_gpu_hours"] == pytest.approx(1, abs=0.01)


def test_totals_are_the_same_when_a_leaks_sightings_are_far_apart_in_the_log(site, monkeypatch):
    for hours_ago in (5, 4, 2):
        for job in range(100):
            seen(site, hours_ago, job=str(job), job_ended=6, host=f"node{job % 2 + 1}")
    expected = {"jobs": 100, "processes": 400, "core_hours": 1600, "avoidable_core_hours": 1200}
    assert expected.items() <= ask(site)["totals"].items()
    monkeypatch.setattr(log_files, "_BLOCK", 1000)
    monkeypatch.setattr(log_leaks, "_MOST_PENDING", 10)
    assert expected.items() <= ask(site, by="node")["totals"].items()
