import gzip
import json
import os
import shutil
import time
from pathlib import Path

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import UnreachableError, UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.logs import history, period
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import log_files

SIGNAL = {"event": "signal", "who": "root", "job": "7", "signal": "TERM", "start": 5, "uid": 2001, "command": "solve"}


def ask(site, uid=0, **options):
    return site.ask(history.history, history.HistoryOptions(**options), uid)


def pids(result):
    return [row["pid"] for row in result["entries"]]


def test_logs_of_version_0_1_0_are_read_rotated_or_not_and_each_signal_is_shown_once(site):
    for host in ("head", "node2"):
        site.logs(host).mkdir(parents=True)
    audit = Path(__file__).with_name("audit-version-0.1.0.jsonl").read_bytes()
    (site.logs("head") / "audit.jsonl.2.gz").write_bytes(gzip.compress(audit))
    shutil.copy(Path(__file__).with_name("signals-version-0.1.0.jsonl"), site.logs("node2") / "signals.jsonl")
    result = ask(site)
    assert [(row["host"], row["job"], row["event"], row["pid"], row["by"]) for row in result["entries"]] == [
        ("head", "1", "delete", None, "root"),
        ("node2", "1", "signal", 62, "root"),
        ("node2", "1", "signal", 63, "root"),
        ("node2", "2", "signal", 78, "root"),
    ]
    assert (result["failed"], result["more"], result["summary"]) == (False, False, "4 entries.")


def test_node_is_one_host_under_its_own_name_and_the_schedulers(site):
    site.log("head", "audit", SIGNAL, pid=1, host="gpu3")
    site.log("node3", "signals", {"pid": 1}, {"pid": 2}, **SIGNAL)
    for name in ("node3", "gpu3"):
        assert [(row["host"], row["pid"]) for row in ask(site, hosts=[name])["entries"]] == [("gpu3", 1), ("gpu3", 2)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [1, 2, 3, 4, 5, 6]),
        ({"job": "15"}, [1, 2, 3]),
        ({"job": " 15_1 "}, [1, 2]),
        ({"job": "83[]"}, [5]),
        ({"job": "1"}, []),
        ({"user": "2002"}, [4]),
        ({"user": "200"}, []),
        ({"hosts": ["node1"]}, [1, 2, 4, 6]),
        ({"since": "90m"}, [4, 5, 6]),
        ({"last": 2}, [5, 6]),
        ({"last": 2, "job": "15", "hosts": ["node1"]}, [1, 2]),
        ({"last": 0}, [1, 2, 3, 4, 5, 6]),
    ],
)
def test_filters(site, options, expected):
    entries = [
        {"pid": 1, "job": "15", "ago": 9000},
        {"pid": 2, "job": "15_1", "ago": 8000, "host": "NODE1.example.org"},
        {"pid": 3, "job": "15_10", "ago": 7000, "host": "node10"},
        {"pid": 5, "job": "83[4].head", "ago": 20, "host": "node2"},
        {"pid": 4, "job": "151", "ago": 30, "uid": 2002},
        {"pid": 6, "ago": 10, "command": 'x", "uid": 2002, "job": "15", "host": "node2"'},
    ]
    site.log("head", "audit", *entries, **SIGNAL, host="node1")
    result = ask(site, **options)
    assert (pids(result), result["more"]) == (expected, options == {"last": 2})


def test_hosts_send_only_what_can_be_shown_however_many_blocks_they_read(site, monkeypatch):
    monkeypatch.setattr(log_files, "_BLOCK", 5000)
    site.log("head", "audit", *({"pid": pid, "ago": 1000 - pid} for pid in range(500, 1000)), **SIGNAL, host="node1")
    site.log("node2", "signals", *({"pid": pid, "ago": 1000 - pid} for pid in [*range(500), 1000]), **SIGNAL)
    assert (pids(ask(site, last=3)), site.sent) == ([998, 999, 1000], 5)


@pytest.mark.parametrize(
    ("fields", "by"),
    [
        ({"who": "root (sudo from bob)", "via": "command"}, "root (sudo from bob)"),
        ({"via": "timer"}, "the timer"),
        ({"via": "epilog"}, "the epilog"),
        ({"who": "root (epilog)"}, "the epilog"),
        ({"via": "event rule"}, "an event rule"),
        ({"via": "awx", "awx_job": 8, "awx_user": "carol"}, "AWX job 8 (carol)"),
        ({"via": "awx", "awx_job": 8, "awx_schedule": "nightly"}, "AWX job 8 (schedule nightly)"),
    ],
)
def test_who_or_what_did_it(site, fields, by):
    site.log("node1", "signals", fields, **SIGNAL, pid=1)
    assert ask(site)["entries"][0]["by"] == by


@pytest.mark.parametrize(
    "damage",
    [
        b'{"version": 1, "time": "2024-01-01T00:00:00.000Z", "eve',
        b'{"version": 1, "time": "2024-01-01T00:00:00.000Z", "eve{"version": 1, "time": "2024-01-01T00:00:00.000Z"}',
        b'{"version": 1, "time": "2024-01-01T00:00:00.000Z", "a": "\0\0\xff"}',
        b"[1]",
    ],
)
def test_damaged_line_is_named_even_if_no_filter_matches_it_and_the_rest_is_shown(site, damage):
    site.log("node1", "signals", SIGNAL, pid=1)
    with (site.logs("node1") / "signals.jsonl").open("ab") as file:
        file.write(damage)
    site.log("node1", "signals", SIGNAL, pid=2)
    result = ask(site, job="7")
    assert (pids(result), result["failed"]) == ([1, 2], True)
    assert result["msg"] == f"node1: {site.logs('node1')}/signals.jsonl: line 2 is damaged, and was skipped"


def test_table_names_the_scheduler_where_there_are_two(site):
    site.log("node1", "signals", {"pid": 1, "scheduler": "slurm"}, **SIGNAL)
    assert "slurm" not in history.lines(ask(site))[1]
    site.log("node1", "signals", {"pid": 2, "scheduler": "gridengine"}, **SIGNAL)
    assert [line.split()[3:5] for line in history.lines(ask(site))[1:3]] == [["7", "(slurm)"], ["7", "(gridengine)"]]


def test_host_that_does_not_answer_is_named_and_an_empty_list_does_not_look_complete(site):
    site.failures["node2"] = UnreachableError("node2", "timed out")
    result = ask(site)
    assert (result["failed"], result["hosts"]["unreachable"]) == (True, ["node2"])
    assert history.lines(result) == [
        "node2: timed out; its logs were not read.",
        "No entry matches. Not every log was read, so there may be more.",
    ]


def test_shared_logs_of_a_host_that_does_not_answer_are_read_on_the_head(site):
    site.log("node2", "signals", SIGNAL, pid=1)
    site.log("node1", "signals", SIGNAL, pid=2)
    site.settings["log_shared"], site.failures["node2"] = True, UnreachableError("node2", "timed out")
    result = ask(site)
    assert (sorted(pids(result)), result["failed"], len(result["notes"])) == ([1, 2], False, 1)


def test_users_file_cannot_blame_another_or_break_the_table(site):
    (site.logs("node1") / "users").mkdir(parents=True)
    file = site.logs("node1") / "users/signals.2002.2024-01.jsonl"
    forged = {"time": "2024-01-01T00:00:00.000Z", **SIGNAL, "pid": 1, "via": "timer", "command": "\x1b[2J\nfake"}
    odd = [{**forged, "pid": [1]}, {**forged, "time": "2024-13-45T00:00:00.000Z"}, {**forged, "version": 2}]
    odd.append({**forged, "time": "2024-W01-1T00:00:00.000Z"})
    forged["why"] = "\ud800"
    file.write_text("".join(json.dumps(entry) + "\n" for entry in [forged, *odd]))
    os.chown(file, 2002, 2002)
    result = ask(site)
    (row,) = result["entries"]
    assert (row["user"], row["by"], len(result["problems"])) == (row["who"], f"the timer, run by {row['who']}", 4)
    assert row["who"] != "root" and all(line.isprintable() for line in history.lines(result))
    assert ask(site, user="2001")["entries"] == []


def test_user_does_not_knock_where_only_a_job_would_let_her_in_and_is_told_so(site):
    site.access = site.access._replace(needs_a_job=True)
    result = ask(site, uid=2001)
    assert site.called == ["head"]
    assert "node[1-2]" in result["notes"][0] and "Not every log was read" in result["summary"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"uid": 2001, "user": "2002"}, "only root"),
        ({"user": ""}, "empty"),
        ({"user": "nobody-at-all"}, "no user"),
        ({"job": ""}, "one id"),
        ({"job": "1 2"}, "one id"),
        ({"job": "1,2"}, "one id"),
        ({"hosts": []}, "empty"),
        ({"last": -1}, "0 for all"),
        *(({"since": text}, "write it like") for text in ("", "7", "3M", "01/02/2024", "2024-13-01", "-1d")),
        ({"since": "2999-01-01"}, "future"),
    ],
)
def test_wrong_call_is_refused_before_any_log_is_read(site, options, words):
    with pytest.raises(UsageError, match=words):
        ask(site, **options)
    assert site.called == []


@pytest.mark.parametrize(
    ("text", "ago"),
    [
        ("30m", 1800),
        (" 2 hours ago", 7200),
        ("1.5d", 129600),
        ("1w", 604800),
        ("today", 43200),
        ("yesterday", 129600),
        ("2024-01-10 11:00", 3600),
        ("2024-01-10", 43200),
    ],
)
def test_since_as_people_type_it(text, ago):
    noon = time.mktime((2024, 1, 10, 12, 0, 0, 0, 0, -1))
    assert noon - period.start(text, noon) == ago


def test_user_who_floods_her_own_log_does_not_crowd_out_roots_entries(site):
    site.log("head", "audit", *({"pid": pid, "ago": 500 - pid} for pid in (1, 2, 3)), **SIGNAL)
    site.log("node1", "signals", *({"pid": pid, "ago": 500 - pid} for pid in (4, 5, 6)), **SIGNAL)
    flood = site.logs("head") / "users/audit.64999.2024-01.jsonl"
    flood.parent.mkdir()
    lines = ({"version": 1, "time": f"2999-01-01T00:00:00.{pid}Z", **SIGNAL, "pid": pid} for pid in range(100, 200))
    flood.write_text("".join(json.dumps(line) + "\n" for line in lines))
    os.chown(flood, 64999, 64999)
    result = ask(site, last=4)
    assert pids(result) == [4, 5, 6, 199]
    assert result["more"] and "64999's own log were left out" in result["notes"][0]
    assert pids(ask(site, last=9)) == [1, 2, 3, 4, 5, 6, 197, 198, 199]
