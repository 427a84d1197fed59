"""What Maui makes of maui.cfg and of the FS files, and what the report says about it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.priority.queues import WINDOW, job

JOBS = [job("1", 60), job("2", 30, "bob")]
FAIRSHARE = "FSPOLICY DEDICATEDPS\nFSUSERWEIGHT 1\nUSERCFG[DEFAULT] FSTARGET=50\n"
USAGE = {WINDOW: "user alice 90\nuser bob 10\nsched all 100\n"}


@pytest.mark.parametrize(
    ("text", "message", "fix"),
    [
        ("SERVICECAP 10", "no working parameter SERVICECAP", "SERVICEWCAP"),
        ("procweight 3", "no working parameter procweight", "PROCWEIGHT"),
        ("QUEUTIMEWEIGHT 3", "no working parameter QUEUTIMEWEIGHT", "QUEUETIMEWEIGHT"),
        ("ENABLENEGJOBPRIORITY on", "'on' is neither true nor false", "TRUE"),
        ("ENABLENEGJOBPRIORITY TRUE# yes", "neither true nor false", "space before the #"),
        ("  PROCWEIGHT 9", "indented", "first column"),
        ("XFMINWCLIMIT 30:00", "hours and minutes", "00:30:00"),
        ("XFMINWCLIMIT 30m", "as 30 s", "HH:MM:SS"),
        ("PROCWEIGHT -1", "-1 means unset", "another negative"),
        ("PROCWEIGHT lots", "no number", "write a number"),
        ("PROCWEIGHT 010", "as 8", "no leading zero"),
        ("PROCWEIGHT 1,000", "as 1", "plain whole number"),
        ("PROCWEIGHT 1 000", "only the first word", "space"),
        ("SERVICEWEIGHT 50%", "as 10", "plain whole number"),
        ("PROCWEIGHT[gpu] 5", "partition gpu", "PROCWEIGHT[0]"),
        ("PROCWEIGHT 1\nPROCWEIGHT 2", "overridden by PROCWEIGHT on line 3", "remove"),
        ("FSPOLICY PSDEDICATED", "fairshare stays off", "DEDICATEDPS"),
        ("USERCFG[bob] PRIORITY = 3", "ignores PRIORITY", "no spaces"),
        ("GROUPCFG[a] CLASSWEIGHT=3", "as 0", "global CLASSWEIGHT"),
        ("QOSTARGETQT[a] 600", "stores 0", "QOSCFG[a] QTTARGET"),
        ("USERCFG[bob] PRIORITY=3", "while USERWEIGHT is 0", "set USERWEIGHT"),
        ("USERWEIGHT 3", "no user has PRIORITY", "USERCFG[name]"),
        ("PROCWEIGHT 3\nRESWEIGHT 0", "RESWEIGHT is 0", "set RESWEIGHT"),
        ("FSUSERWEIGHT 3", "fairshare is off", "FSPOLICY"),
        ("FSWEIGHT 100", "each weight that it multiplies is 0", "FSUSERWEIGHT"),
        ("UJOBWEIGHT 3", "never computes", "remove"),
        ("PROCCAP 3", "while PROCWEIGHT is 0", "set PROCWEIGHT"),
        ("#INCLUDE gone.cfg", "gone.cfg is not there", "path"),
    ],
)
def test_a_line_that_surprises_is_named_with_its_fix(maui, text, message, fix):
    (finding,) = maui(f"# site\n{text}\n", JOBS, "--json").result["findings"]
    assert (finding["file"], finding["line"]) == ("maui.cfg", 2)
    assert message in finding["message"] and fix in finding["fix"]


def test_a_sound_file_has_no_findings(maui):
    others = "RMCFG[base] TYPE=PBS\nNODECFG[n1] MAXJOB=2\nRESDEPTH 3\nLOGFILE maui.log\nCLASSCFG[a] MAXNODE=3\n"
    assert maui(FAIRSHARE + others, JOBS, "--json", files=USAGE).result["findings"] == []


def test_a_percent_sign_on_a_target_is_remarked_on(maui):
    (finding,) = maui(FAIRSHARE + "USERCFG[bob] FSTARGET=25%\n", JOBS, "--json", files=USAGE).result["findings"]
    assert finding["line"] == 4 and "is a limit" in finding["message"]


def test_an_empty_file_is_remarked_on(maui):
    assert "maui.cfg: it sets nothing" in maui("", JOBS).out


def test_findings_stay_out_of_text_that_scripts_read(maui):
    done = maui("SERVICECAP 1\n", JOBS, "--format", "diagnose")
    assert "SERVICECAP" not in done.out and done.err.startswith("maui.cfg:1: ")


def test_an_included_file_wins_wherever_it_is_named(maui, tmp_path):
    (tmp_path / "more.cfg").write_text("QUEUETIMEWEIGHT 3\n")
    assert maui("#INCLUDE more.cfg\nQUEUETIMEWEIGHT 2\n", JOBS, "--json").jobs["1"]["priority"] == 180


def test_an_include_cycle_is_an_error_with_file_and_line(maui, tmp_path):
    (tmp_path / "more.cfg").write_text("\n#INCLUDE ./maui.cfg\n")
    done = maui("#INCLUDE more.cfg\n", JOBS)
    assert done.status == 1 and "more.cfg:2: the includes never end" in done.err


def test_a_line_without_an_index_takes_the_previous_ones(maui):
    assert maui("QUEUETIMEWEIGHT[1] 5\nQUEUETIMEWEIGHT 7\n", JOBS, "--json").jobs["1"]["priority"] == 60


def test_the_unlabelled_usage_column_is_headed_as_maui_heads_it(maui):
    header = maui("USAGEEXECUTIONTIMEWEIGHT 4\nREMAININGWEIGHT 5\n", JOBS, "--format=diagnose").out.splitlines()[2:4]
    assert header[0].endswith("   Res(Rem  )") and header[1].endswith("     1(    4    5)")


def test_a_job_whose_qos_cancels_a_weight_keeps_the_column(maui):
    text = maui("QOSCFG[DEFAULT] QTWEIGHT=-1\n", JOBS, "--format=diagnose").out
    assert text.splitlines()[5].endswith(" 0     0.0(  0.0)")


def test_a_zero_walltime_is_an_error_only_where_maui_would_divide_by_it(maui):
    jobs = [job("7", 10, walltime=0, qos=None)]
    assert maui("", jobs, "--json").jobs["7"]["priority"] == 10
    assert maui("XFACTORWEIGHT 1\n", [job("7", 10, walltime=0)], "--json").jobs["7"]["priority"] == 15
    done = maui("\nXFACTORWEIGHT 1\n", jobs)
    assert done.status == 1 and "queue.json: entry 1 of jobs (7)" in done.err and "maui.cfg:2" in done.err


def test_a_zero_interval_is_an_error_with_file_and_line(maui):
    assert "maui.cfg:4: FSINTERVAL" in maui(FAIRSHARE + "FSINTERVAL 0\n", JOBS).err


def test_a_missing_statistics_directory_matters_only_to_fairshare(maui):
    assert maui("", JOBS, "--stats-dir", "gone").status == 0
    done = maui(FAIRSHARE, JOBS, "--stats-dir", "gone")
    assert done.status == 1 and "gone cannot be read" in done.err and "maui.cfg:1" in done.err


def test_statistics_are_found_through_statdir(maui, priority, tmp_path):
    expected = maui(FAIRSHARE + "STATDIR history\n", JOBS, "--json", files=USAGE).jobs
    (tmp_path / "stats").rename(tmp_path / "history")
    assert priority("--config=maui.cfg", "--snapshot=queue.json", "--json").jobs == expected
    assert list(expected) == ["2", "1"]


def test_usage_that_maui_would_misread_is_named(maui):
    files = {WINDOW: "user alice 1,500\nUser bob 3\nsched all 2000\n"}
    findings = maui(FAIRSHARE, JOBS, "--json", files=files).result["findings"]
    assert [(found["file"], found["line"]) for found in findings] == [(f"stats/{WINDOW}", 1), (f"stats/{WINDOW}", 2)]


def test_settings_are_listed_without_a_queue(priority, tmp_path):
    (tmp_path / "site.cfg").write_text("UFSWEIGHT 7\n")
    assert "FSUSERWEIGHT[0]                   7\n" in priority("--config=site.cfg", "--format=settings").out


NAMES = ["PROCWEIGHT", "XFWEIGHT", "XFMINWCLIMIT", "FSDECAY", "FSDEPTH", "FSINTERVAL", "USERCFG[bob]", "QOSCFG[", "#"]
PIECES = ["PRIORITY=", "FSTARGET=", "QTTARGET=", "9" * 5000, "1e308", "nan", "0x", "\u00e9", *"071-+.: =\\#%[]\t\r\0"]
values = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)


@given(st.lists(st.tuples(st.sampled_from(NAMES), values).map(" ".join), max_size=6))
def test_any_configuration_ranks_every_job_or_is_refused_by_name(maui, lines):
    done = maui(FAIRSHARE + "\n".join(lines) + "\n", JOBS, "--json", files=USAGE)
    assert sorted(done.jobs) == ["1", "2"] if done.status == 0 else "maui.cfg" in done.err


def test_snapshot_with_a_key_twice_is_refused(maui, priority, tmp_path):
    assert maui("", JOBS).status == 0
    queue = tmp_path / "queue.json"
    queue.write_text(queue.read_text()[:-1] + ', "jobs": []}')
    done = priority("--model=maui", "--config=maui.cfg", "--snapshot=queue.json")
    assert (done.status, done.out) == (1, "")
    assert "queue.json: jobs is given twice" in done.err
