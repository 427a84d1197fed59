import os
import pty
import subprocess
import sys
import termios

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils import text
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers import report

COMMAND = "/opt/software/2024/intel/openfoam-11/platforms/linux64GccDPInt32Opt/bin/simpleFoam -parallel -case cavity"
WHY = "only variables tie it to the job, and its ssh is not known to be from one of the job's hosts"
SWEEP = ("JOB", "USER", "HOSTS", "PROCS", "CPU", "MEMORY", "GPUS", "RESULT", "COMMAND", "WHY")
ROWS = [
    (
        "12345678_1000",
        "margarethe",
        "gpu-rack12-[001-064,070,072-090]",
        4096,
        "1234:00:00",
        "1.2T",
        64,
        "would end",
        COMMAND,
        WHY,
    ),
    ("7", "bob", "node1", 1, "0:00:00", "1.0M", 0, "spared", "sleep 600", "in a login session"),
]


@pytest.mark.parametrize("width", [80, 100, 120, 160, 220])
def test_table_fits_the_terminal_and_loses_only_a_commands_directory_and_arguments(width):
    with text.on_terminal(width, has_colour=False):
        lines = text.table(SWEEP, ROWS)
    assert max(map(len, lines)) <= width
    joined = "".join("".join(lines).split())
    for cell in (*ROWS[0][:-2], "simpleFoam", WHY, *ROWS[1]):
        assert str(cell).replace(" ", "") in joined


def test_table_for_a_pipe_has_one_line_a_row_and_no_colour():
    _, first, _ = text.table(SWEEP, ROWS)
    assert first.endswith(f"would end  {COMMAND}  {WHY}")


def test_cleanups_table_keeps_the_name_of_a_program_with_a_long_path():
    row = {"host": "node1", "pid": 1, "job": "7", "result": "ended", "signals": [], "verdict": "member", "why": "x"}
    assert "simpleFoam -parallel" in report.process_table([{**row, "command": COMMAND}])[1]


SHOW = """
import argparse
from ansible_collections.jobwarden.hpc.plugins.module_utils import text
from ansible_collections.jobwarden.hpc.plugins.module_utils.cli.front import show
rows = [("ended", "ended", "x " * 42)]
show(argparse.Namespace(query=None, json=False), {}, lambda: text.table(("COMMAND", "RESULT", "WHY"), rows))
"""


@pytest.mark.parametrize(
    ("env", "has_colour"),
    [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_command_asks_the_terminal_for_its_width_and_honours_no_color(env, has_colour):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 95))
    subprocess.run([sys.executable, "-c", SHOW], stdout=theirs, env={"TERM": "xterm", **env}, check=True)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        lines = [terminal.readline().decode().rstrip() for _ in range(3)]
    assert lines[1] == ("ended    \x1b[32mended\x1b[0m" if has_colour else "ended    ended")
    assert lines[2] == "  why:" + " x" * 42
