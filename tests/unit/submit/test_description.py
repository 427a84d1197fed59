import contextlib

import pytest
import yaml
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import UsageError
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers import units
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.description import describe
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("24:00:00", 86400),
        ("2h30m", 9000),
        ("2H 30min", 9000),
        ("1-12:00:00", 129600),
        ("100:00:01", 360001),
        ("2d", 172800),
    ],
)
def test_walltime_has_one_meaning(text, seconds):
    assert units.walltime(text) == seconds


@given(st.integers(1, 10**8))
def test_every_spelling_of_a_time_reads_back_the_same(seconds):
    days, rest = divmod(seconds, 86400)
    clocks = [units.clock(seconds), f"{days}-{units.clock(rest)}"]
    spelled = [f"{seconds}s", f"{days}d {rest // 3600}h {rest % 3600 // 60}m {rest % 60}s"]
    assert {*map(units.walltime, clocks + spelled), *map(units.clock_seconds, clocks)} == {seconds}


@given(st.lists(st.sampled_from(["0", "7", "9" * 5000, "\u0667", *"-:. dhmsgtbe"]), max_size=7).map("".join))
def test_any_time_or_size_is_positive_or_refused(text):
    for read in (units.walltime, units.mebibytes):
        with contextlib.suppress(UsageError):
            assert read(text) >= 1


def test_walltime_in_two_parts_is_refused_with_both_spellings():
    with pytest.raises(UsageError, match="00:30:00 for 30 minutes or 30:00:00 for 30 hours"):
        units.walltime("30:00")


@pytest.mark.parametrize("written", ["24:00:00", "24:00", "'90'", "1.5"])
def test_walltime_that_is_a_bare_number_is_refused_with_advice_to_quote(written):
    with pytest.raises(UsageError, match=r"bare number.*quote it"):
        units.walltime(yaml.safe_load(written))


@pytest.mark.parametrize(
    "text", ["", "0s", "00:00:00", "1:60:00", "1-", "0-0", "1-12:60", "UNLIMITED", "-1h", "1.5h", True]
)
def test_other_walltimes_are_refused(text):
    with pytest.raises(UsageError):
        units.walltime(text)


@pytest.mark.parametrize(
    ("text", "size"), [("4G", 4096), ("1.5 GiB", 1536), ("500mb", 500), ("1k", 1), ("1T", 1 << 20)]
)
def test_sizes_are_binary_and_round_up(text, size):
    assert units.mebibytes(text) == size


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"command": None}, "no command"),
        ({"command": ["", "x"]}, "begin with a program"),
        ({"command": ["echo", 8]}, "command: 8 did not arrive as text"),
        ({"command": ["echo", "a\0"]}, "no program can be given"),
        ({"command": "echo 'a"}, "no closing quotation"),
        ({"processes": 0}, "at least 1"),
        ({"processes": True}, "whole number"),
        ({"per_node": "2.5"}, "whole number"),
        ({"memory": 4096}, "with a unit"),
        ({"memory": "1G", "memory_per_process": "1G"}, "not both"),
        ({"name": "../x"}, "cannot name a directory"),
        ({"queue": "a\n#SBATCH -A b"}, "control character"),
        ({"mail": "start,begin"}, "no event 'begin'"),
        ({"email": "a@b.test"}, "mail is not"),
        ({"environment": {"A;B": "x"}}, "cannot set"),
        ({"environment": {"UID": "5"}}, "cannot set"),
        ({"environment": {"VERSION": 1.1}}, "Quote it"),
        ({"array": "5-1"}, "not a list of tasks"),
        ({"array": 4205}, "Quote it"),
        ({"after": 12345}, "Quote it"),
        ({"after": [""]}, "id is empty"),
        ({"after_ok": " "}, "id is empty"),
        ({"key": ""}, "key: it is empty"),
        ({"launcher": "mpiexec"}, "no launcher"),
        ({"exclusive": "maybe"}, "neither true nor false"),
        ({"interactive": True, "key": "k"}, "interactive job"),
        ({"cpus": 4}, "no option 'cpus'"),
    ],
)
def test_wrong_option_is_refused_by_name(options, words):
    with pytest.raises(UsageError, match=words):
        describe({"command": "prog", **options})


def test_command_given_as_text_is_split_but_not_expanded():
    assert describe({"command": "prog 'a b' $HOME * '' #x"}).command == ("prog", "a b", "$HOME", "*", "", "#x")


@pytest.mark.parametrize(("text", "hours"), [("3-0", 72), ("3-00:00", 72), ("1-12", 36), ("0-1:30", 1.5)])
def test_first_number_after_the_days_is_hours(text, hours):
    assert describe({"command": "x", "walltime": text}).walltime == hours * 3600
