"""Parts, totals, formats, comparisons, what-ifs and snapshots."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.text import on_terminal
from hypothesis import given
from hypothesis import strategies as st

from tests.lab.cluster import ROOT
from tests.unit.priority.queues import NOW, WINDOW, job

JOBS = [job("1", 600), job("2", 60, "bob", walltime=600, tasks=16), job("3", 5, "carol")]
HOSTILE = [job("12.10", 9, "=cmd|' /C calc'!A0"), job("<script>alert(1)</script>", 5, "a\x1b[2J\nb")]
SAVED = sorted(Path(__file__).parent.glob("*-version-1.json"))


def test_floors_caps_and_overrides_are_parts(maui):
    policy = "QUEUETIMECAP 100\nPROCWEIGHT 10\nRESCAP 50\nUSERWEIGHT 1\nUSERCFG[carol] PRIORITY=-500\n"
    raised = job("4", system_priority={"mode": "absolute", "value": 5})
    jobs = maui(policy, [*JOBS, raised], "--json").jobs
    parts = {name: {part: value for part, value in found["parts"].items() if value} for name, found in jobs.items()}
    assert parts == {
        "4": {"procs": 10, "system_priority": 999_999_995},
        "1": {"queue_time": 600, "queue_time_cap": -500, "procs": 10},
        "2": {"queue_time": 60, "procs": 160, "resource_cap": -110},
        "3": {"queue_time": 5, "procs": 10, "user_priority": -500, "floor": 486},
    }
    assert (jobs["1"]["shares"]["queue_time"], jobs["3"]["shares"]["user_priority"]) == (90.9, -50.0)


def test_a_large_part_that_every_job_has_decides_nothing(maui):
    totals = maui("CLASSWEIGHT 1\nCLASSCFG[batch] PRIORITY=1000000\n", JOBS, "--json").result["totals"]
    assert [(total["part"], total["share"], total["decides"]) for total in totals] == [
        ("queue_time", 0.0, 100.0),
        ("class_priority", 100.0, 0.0),
    ]


def test_the_table_cuts_no_number_and_promises_no_start_order(maui):
    table = maui("QUEUETIMEWEIGHT 1234567\n", JOBS).out
    assert re.search(r"^ +1 +1 +alice +batch +740740200\.0 +\+740740200\.0 +100%$", table, re.MULTILINE)
    assert "not start order" in table


def test_columns_that_a_terminal_has_no_room_for_go_on_in_a_second_table(maui):
    config = "QUEUETIMEWEIGHT 123456789\nXFACTORWEIGHT 123456789\nRESWEIGHT 123456789\nPROCWEIGHT 1\n"
    wide = maui(config, JOBS).out
    with on_terminal(80, has_colour=False):
        narrow = maui(config, JOBS).out

    def tables(output):
        return [part.splitlines() for part in output.split("\n\n") if re.match("(PLACE +)?JOB", part)]

    (whole,), (first, second) = tables(wide), tables(narrow)
    assert max(map(len, first + second)) <= 80 < len(whole[0])
    for row, left, right in zip(whole, first, second):
        assert row.split() == left.split() + right.split()[1:]


def test_top_cuts_the_list_but_not_the_totals(maui):
    result = maui("", JOBS, "--top=1", "--json").result
    assert (len(result["jobs"]), result["eligible"], result["totals"][0]["total"]) == (1, 3, 665)


def test_streamed_json_is_the_modules_result(maui):
    jobs = [*HOSTILE, *(job(f"{number}%s", number % 977, tasks=number % 7) for number in range(5100))]
    streamed = maui("PROCWEIGHT -3\n", jobs, "--json", "--at=+1h").result
    assert streamed == maui("PROCWEIGHT -3\n", jobs, "--query=@", "--at=+1h").result


@pytest.mark.parametrize("name", ["table", "json", "csv", "diagnose", "settings", "html"])
@pytest.mark.parametrize("jobs", [[], [job("1")]], ids=["empty", "one job"])
def test_every_format_copes_with_a_queue_that_has_nothing_to_compare(maui, name, jobs):
    done = maui("QUEUETIMEWEIGHT 0\nENABLENEGJOBPRIORITY TRUE\n", jobs, "--format", name, "--at=+1h")
    assert done.status == 0 and done.out and not re.search(r"\bnan\b", done.out, re.IGNORECASE)


def test_users_text_stays_text(maui):
    assert "\x1b" not in maui("", HOSTILE).out + maui("", HOSTILE, "--format=diagnose").out
    assert "<script>" not in maui("", HOSTILE, "--format=html", "--explain", *(each["name"] for each in HOSTILE)).out
    first, _ = csv.DictReader(io.StringIO(maui("PROCWEIGHT -2\n", HOSTILE, "--format=csv").out))
    assert (first["id"], first["owner"], first["procs"]) == ("'12.10", "'=cmd|' /C calc'!A0", "-2.0")


@pytest.mark.installs
def test_bars_are_drawn_to_scale_in_a_real_browser(maui, tmp_path):
    if not shutil.which("chromium"):
        subprocess.run([ROOT / "tests/lab/install.sh", "chromium"], check=True)
    raised = job("4", system_priority={"mode": "absolute", "value": 5})
    page = maui("PROCWEIGHT -10\nENABLENEGJOBPRIORITY TRUE\n", [*JOBS, raised], "--format=html").out
    assert not re.search(r"src=|href=|url\(|<script", page)
    probe = """<script>document.title = JSON.stringify([...document.querySelectorAll(".bar")].map(bar =>
        [...bar.querySelectorAll("i")].map(i => [i.getBoundingClientRect().left, i.getBoundingClientRect().width])))
        </script>"""
    (tmp_path / "page.html").write_text(page.replace("default-src 'none'", "script-src 'unsafe-inline'") + probe)
    quiet = ("--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run")
    browser = ["chromium", "--headless", "--disable-gpu", *quiet, *["--no-sandbox"] * (os.geteuid() == 0)]
    where = [f"--user-data-dir={tmp_path}/profile", "--window-size=1300,900", "--dump-dom", "page.html"]
    document = subprocess.run([*browser, *where], capture_output=True, text=True, check=True, timeout=300).stdout
    _, (penalty, long_wait), _, (big_penalty, short_wait) = json.loads(re.search("<title>(.*)</title>", document)[1])
    assert long_wait[1] > 200 and long_wait[1] / short_wait[1] == pytest.approx(10, rel=0.02)
    assert big_penalty[1] / short_wait[1] == pytest.approx(160 / 60, rel=0.02)
    assert sum(penalty) == pytest.approx(sum(big_penalty), abs=0.5) == pytest.approx(long_wait[0], abs=0.5)


def test_explanation_gives_the_second_at_which_the_order_reverses(maui):
    policy = "XFACTORWEIGHT 10\n"
    found = maui(policy, JOBS, "--explain", "2", "1", "--json").result["explanation"]
    assert (found["ahead"]["id"], found["decided_by"]) == ("1", "queue_time")
    assert [(row["part"], row["lead"]) for row in found["differences"]] == [("queue_time", 540), ("xfactor", 40)]
    wait = found["reverses_after"]
    assert wait == pytest.approx(580 / (10 / 600 - 10 / 3600), abs=80)
    orders = [list(maui(policy, JOBS, f"--at=+{seconds}s", "--json").jobs)[:2] for seconds in (wait - 1, wait)]
    assert orders == [["1", "2"], ["2", "1"]]
    assert "Waiting alone puts job 2 ahead after 11 h" in maui(policy, JOBS, "--explain", "1", "2").out


def test_explanation_says_when_waiting_never_reverses_the_order(maui):
    assert "will not reverse" in maui("", JOBS, "--explain", "1", "3").out
    assert "9 is not among the waiting jobs" in maui("", JOBS, "--explain", "1", "9").err


@pytest.mark.parametrize(
    "change",
    [
        ["--set", "PROCWEIGHT=100"],
        ["--set", "USERWEIGHT=1", "--set", "USERCFG[bob].PRIORITY=1000"],
        ["--set", "USERWEIGHT=1", "--set", "USERCFG[bob] PRIORITY=1000"],
        ["--set", "USERWEIGHT=1", "--set", "USERCFG[bob]=PRIORITY=999"],
        ["--try-config", "other.cfg"],
    ],
)
def test_what_if_shows_each_jobs_move(maui, tmp_path, change):
    (tmp_path / "other.cfg").write_text("PROCWEIGHT 100\n")
    result = maui("", JOBS, "--json", *change).result
    moves = [(each["id"], each["move"], each["was_priority"]) for each in result["jobs"]]
    assert moves == [("2", 1, 60), ("1", -1, 600), ("3", 0, 5)]
    assert result["what_if"]["moved"] == 2


def test_a_setting_that_is_tried_beats_an_old_name_in_the_file(maui):
    policy = "DIRECTSPECWEIGHT 0\nUSERWEIGHT 1\nUSERCFG[carol] PRIORITY=100\n"
    assert maui(policy, JOBS, "--json", "--set=CREDWEIGHT=10").jobs["3"]["priority"] == 1005


@pytest.mark.parametrize(
    ("option", "advice"),
    [
        ("--set=SERVICECAP=5", "write SERVICEWCAP"),
        ("--set=PROCWEIGHT=lots", "write a number"),
        ("--set=ENABLENEGJOBPRIORITY=on", "write TRUE"),
        ("--set=USERCFG[bob].MAXJOB=5", "sets nothing"),
        ("--at=soon", "+90m"),
        ("--at=2001-01-01", "only later"),
        ("--try-config=gone.cfg", "gone.cfg cannot be read"),
        ("--save=gone/queue.json", "cannot be written"),
    ],
)
def test_a_wrong_what_if_is_refused_with_advice(maui, option, advice):
    done = maui("", JOBS, option)
    assert done.status != 0 and advice in done.err and not done.out


def test_a_saved_snapshot_needs_no_other_file(maui, priority, tmp_path):
    (tmp_path / "more.cfg").write_text("USERCFG[DEFAULT] FSTARGET=50\n")
    files = {WINDOW: "user alice 9\nsched all 10\n", f"FS.{int(WINDOW[3:]) - 43200}": "user bob 90\nsched all 90\n"}
    policy = "#INCLUDE more.cfg\nFSPOLICY ON\nFSUSERWEIGHT 20\nFSDEPTH 1\n"
    deeper = maui(policy, JOBS, "--json", "--set=FSDEPTH=2", files=files).result
    result = maui(policy, JOBS, "--json", "--save=saved.json").result
    shutil.rmtree(tmp_path / "stats")
    for name in ("maui.cfg", "more.cfg", "queue.json"):
        (tmp_path / name).unlink()
    assert json.loads((tmp_path / "saved.json").read_text())["version"] == 1
    assert priority("--snapshot=saved.json", "--json").result == result
    assert priority("--snapshot=saved.json", "--json", "--set=FSDEPTH=2").result == deeper
    assert [each["id"] for each in deeper["jobs"]] == ["1", "3", "2"] != [each["id"] for each in result["jobs"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"now": 1,\n "jobs": [}', "bad.json:2: this is not JSON"),
        ("[]", "bad.json must be a JSON object"),
        ('{"version": 2}', "version 2 snapshot"),
        ('{"now": NaN, "cluster": {}, "jobs": []}', '"now" is NaN'),
        ('{"now": 1, "cluster": {}, "jobs": [{"name": 7}]}', 'entry 1 of jobs (7): "name" is 7; it must be text'),
        ('{"now": 1, "cluster": {}, "jobs": [{"name": "7"}]}', '"submit_time" is missing'),
        ('{"now": 1700000000000, "cluster": {}, "jobs": []}', "not milliseconds"),
        ('{"model": "slurm"}', "for the slurm model"),
    ],
)
def test_a_bad_snapshot_is_an_error_that_names_the_place(maui, tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    done = maui("", [], "--snapshot=bad.json")
    assert done.status != 0 and message in done.err


def leaves(value):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(child, (dict, list)):
            yield from leaves(child)


@pytest.mark.parametrize("path", SAVED, ids=[path.stem for path in SAVED])
@given(data=st.data())
def test_a_damaged_snapshot_never_gives_a_traceback_or_nan(priority, tmp_path, path, data):
    document = json.loads(path.read_text())
    holder, key = data.draw(st.sampled_from(list(leaves(document))))
    holder[key] = data.draw(st.sampled_from([None, 0, -1, 1e-300, 2**62, float("inf"), NOW, "", "x", [], {}, True]))
    (tmp_path / "damaged.json").write_text(json.dumps(document))
    done = priority(
        "--snapshot=damaged.json", "--json", "--format=csv", *data.draw(st.sampled_from([[], ["--at=+1h"]]))
    )
    assert done.err.startswith("jobwarden: ") if done.status else done.result


def test_what_if_sums_up_who_gains_and_who_loses(maui):
    jobs = [job("1", 30), job("2", 20), job("3", 10, user="bob"), job("4", 0, user="carol")]
    result = maui("CREDWEIGHT 1\nUSERWEIGHT 1\n", jobs, "--json", "--set=USERCFG[bob].PRIORITY=100").result
    assert result["what_if"]["owners"] == [
        {"owner": "bob", "jobs": 1, "up": 1, "down": 0, "mean_move": 2},
        {"owner": "alice", "jobs": 2, "up": 0, "down": 2, "mean_move": -1},
    ]
    assert (
        "Gains, in places for each job: bob +2 (1 job).\nLoses, in places for each job: alice -1" in result["summary"]
    )


def test_misspelt_field_of_a_snapshot_is_named(maui):
    jobs = [job("1", bypas_count=3, requests=[{"task": 2}])]
    findings = maui("", jobs, "--json", cluster={"procs": 4, "memory": 1}).result["findings"]
    assert [each["message"].split('"')[1] for each in findings[-3:]] == ["memory", "bypas_count", "task"]
