#!/usr/bin/python3
"""Runs volclava's commands under their own names, and supplies the options of IBM's LSF that they lack.

The facts are volclava's, but the format of the listing is only our reading of IBM's manual.
"""

import json
import os
import re
import subprocess
import sys

BIN = "@BIN@"
DATE = r"\w{3} (\w{3} +\d+ \d\d:\d\d):\d\d"


def first(pattern, text):
    match = re.search(pattern, text)
    return match[1] if match else ""


def was_killed(job):
    return (
        "Signal <KILL> requested" in subprocess.run([f"{BIN}/bhist", "-l", job], capture_output=True, text=True).stdout
    )


def record(text):
    """One job of `bjobs -UF`."""
    start = re.search(rf"{DATE}: .*[Ss]tarted .*on (?:\d+ Hosts/Processors |Host\(s\) )?((?:<\S+> ?)+)", text)
    hosts = re.findall(r"<(\S+?)>", start[2]) if start else []
    return {
        "JOBID": first(r"Job <(\d+)", text),
        "JOBINDEX": first(r"^Job <\d+\[(\d+)\]", text) or "0",
        "JOB_NAME": first(r"Job Name <(.*?)>, User", text),
        "USER": first(r"User <(.*?)>", text),
        "STAT": first(r"Status <(.*?)>", text),
        "QUEUE": first(r"Queue <(.*?)>", text),
        "EXEC_HOST": ":".join(hosts),
        "SUBMIT_TIME": first(rf"{DATE}: Submitted", text),
        "START_TIME": start[1] if start else "",
        "EXIT_CODE": first(r"Exited with exit code (\d+)", text),
        "EXIT_REASON": "TERM_OWNER" if "Status <EXIT>" in text and was_killed(first(r"Job <(.*?)>", text)) else "",
        "PEND_REASON": first(r"PENDING REASONS:\n (.*)", text),
        "DEPENDENCY": first(r"Dependency Condition <(.*?)>[,;]", text),
        "SUB_CWD": first(r"CWD <(.*?)>", text),
    }


def main():
    name, arguments = os.path.basename(sys.argv[0]), [word for word in sys.argv[1:] if word != "-X"]
    os.environ["LSF_ENVDIR"] = "/etc/lsf"
    if name == "bjobs" and "-json" in arguments:
        done = subprocess.run([f"{BIN}/bjobs", "-a", "-u", "all", "-UF"], stdout=subprocess.PIPE, text=True)
        records = [record(text) for text in re.split(r"(?m)^(?=Job <\d)", done.stdout)[1:]]
        if records:
            print(json.dumps({"COMMAND": "bjobs", "JOBS": len(records), "RECORDS": records}))
        sys.exit(done.returncode)
    os.execv(f"{BIN}/{name}", [name, *(["-l"] if name == "bparams" else arguments)])


if __name__ == "__main__":
    main()
