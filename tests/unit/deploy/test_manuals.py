import subprocess

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.cli import manuals


def complete(line):
    words = line.split(" ")
    call = f'COMP_WORDS=("$@"); COMP_CWORD={len(words) - 1}; _{words[0]}; echo "${{COMPREPLY[@]}}"'
    return subprocess.check_output(
        ["bash", "-c", manuals.files(words[0])["bash"] + call, "-", *words], text=True
    ).split()


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("jobwarden cl", ["cleanup"]),
        ("jobwarden cleanup --wa", ["--wait", "--wait-timeout"]),
        ("jobwarden epilog --wa", []),
        ("jobwarden cleanup --scheduler sl", ["slurm"]),
        ("jobwarden sweep --strays ", ["report", "kill"]),
        ("jobwarden sweep --prometheus ", []),
        ("ugsubmit 4 -wall", ["-walltime"]),
    ],
)
def test_bash_completes_what_the_parsers_take(line, offered):
    assert complete(line) == offered


def test_manual_page_has_each_subcommands_options_with_their_defaults():
    page = manuals.files("jobwarden")["man"]
    epilog = page.partition(".SS jobwarden epilog")[2].partition(".SS")[0]
    assert r"\-\-grace SECONDS" in epilog
    assert "(default 2)" in epilog


def test_drop_ins_manual_page_has_its_help():
    assert "CDELNOOP" in manuals.files("cdel")["man"]
