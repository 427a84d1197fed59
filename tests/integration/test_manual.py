"""The manual's command lines, run as they are written, with real jobs for the ids that they name."""

import re

import pytest

from tests.lab.cluster import ROOT

LAB = {"schedulers": "slurm"}
COMMANDS = re.compile(r"jobwarden |ug(submit|info|cancel) |export UGSUBMIT|ansible-playbook (?!-i hosts.ini)")
PAGES = {
    page.name: lines
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    for blocks in [re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)]
    if (lines := [line for block in blocks for line in block.splitlines() if COMMANDS.match(line)])
}
# What a reader is meant to have at hand.
FILES = """set -e
printf '#!/bin/sh\\n' | tee solve >ugshell; chmod +x solve ugshell; touch laplace.lua
echo 'QUEUETIMEWEIGHT 1' >maui.cfg; mkdir -p stats
jobwarden priority --model maui --config maui.cfg --save queue.json >/dev/null"""


@pytest.mark.parametrize("page", PAGES)
def test_commands_succeed(cluster, page):
    cluster.write("/etc/jobwarden/settings.json", '{"scheduler": "slurm"}', mode=0o644)
    if page == "priority.md":  # its jobs have to wait
        cluster.wait_for_output("slurm", cluster.submit("slurm", "echo ready; sleep 600", "--exclusive", nodes=4))
    ids = {number: cluster.submit("slurm", "true") for number in ("1234", "1235", "1240")}
    script = re.sub(r"\b12(34|35|40)\b", lambda number: ids[number[0]], "\n".join(PAGES[page]))
    script = re.sub(r"(?<=ansible-playbook )(?:jobwarden\.hpc\.)?(\w+)(?:\.yml)?", rf"{ROOT}/playbooks/\1.yml", script)
    script = re.sub(r"(?m)^jobwarden watch.*", r"timeout 1 \g<0> || [ $? = 124 ]", script)
    # Submitting is for users, and the rest for root.
    user = "alice" if page in ("submitting.md", "ugsubmit.md") else "root"
    prepare = FILES + ("; rm queue.json" if page == "events.md" else "")
    cluster.run(f"{prepare}\nPATH=$PATH:.\n{script}", user=user)
