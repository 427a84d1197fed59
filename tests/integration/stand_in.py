#!/usr/bin/python3
"""The commands of the schedulers that are not packaged. PBS and Torque answer with what real servers were recorded
saying, and the others as far as their manuals describe them.

It is called under each command's name from a directory named after the scheduler. A job runs at once, on this host.
"""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

COMMANDS = {
    "pbs": ("qsub", "qstat", "qdel", "pbsnodes", "pbs_rstat"),
    "torque": ("qsub", "qstat", "qdel", "pbsnodes", "qchkpt"),
    "moab": ("msub", "showq", "mjobctl", "mdiag", "showconfig"),
    "lsf": ("bsub", "bjobs", "bkill", "bhosts", "bparams"),
    "loadleveler": ("llsubmit", "llq", "llcancel", "llstatus"),
}
# For each: the directive that names a job, the reply to a submission, and the job's variables. N is its number.
SUBMISSION = {
    "pbs": (r"#PBS -N (\S+)", "N.head", "PBS_JOBID=N.head PBS_ENVIRONMENT=PBS_BATCH"),
    "torque": (r"#PBS -N (\S+)", "N.head", "PBS_JOBID=N.head PBS_ENVIRONMENT=PBS_BATCH PBS_VERSION=TORQUE-6.1.3"),
    "moab": (r"#MSUB -N (\S+)", "\nMoab.N", "MOAB_JOBID=Moab.N PBS_JOBID=9N.head PBS_ENVIRONMENT=PBS_BATCH"),
    "lsf": (r"#BSUB -J (\S+)", "Job <N> is submitted to default queue <normal>.", "LSB_JOBID=N LSB_JOBINDEX=0"),
    "loadleveler": (
        r"# @ job_name = (\S+)",
        'llsubmit: The job "head.lab.test.N" has been submitted.',
        "LOADL_STEP_ID=head.lab.test.N.0",
    ),
}
RECORDED = {"pbs": "openpbs", "torque": "torque"}
HOSTS = {
    "moab": '<Data><node NODEID="GLOBAL"/><node NODEID="head"/></Data>',
    "lsf": "HOST_NAME STATUS\nhead ok",
    "loadleveler": "head",
}


def numbered(text, number):
    return re.sub(r"(?<![A-Z])N(?![A-Z])", str(number), text)


def recorded(scheduler, command):
    """A real server's reply, with this host in place of its nodes."""
    reply = json.loads(Path(f"/srv/recorded/{RECORDED[scheduler]}.json").read_text())["replies"][command]
    return {**reply, "stdout": re.sub(r"node\d", "head", "".join(reply["stdout"]))}


def replay(scheduler, command):
    reply = recorded(scheduler, command)
    sys.stdout.write(reply["stdout"])
    sys.stderr.write(reply["stderr"])
    sys.exit(reply["status"])


def replayed_listing(scheduler, jobs):
    """The recorded row of a running job, once for each of ours, with that one's id, name, owner, place and times."""
    whole = recorded(scheduler, " ".join(["qstat", *(["-f", "-w"] if scheduler == "pbs" else ["-x"]), "-t"]))["stdout"]
    row = re.search(r"Job Id: .*?\n\n|<Job>.*?</Job>", whole, re.DOTALL)[0]
    rows = ""
    for job in jobs:
        own = row.replace("0.head", f"{job['number']}.head").replace("/home/alice", job["cwd"])
        own = own.replace("running", job["name"]).replace("alice@", f"{job['user']}@")
        own = re.sub(r"(?<=time>)\d{10}", str(job["time"]), own)
        rows += re.sub(r"(?<=time = )\w{3} .*", job["date"], own)
    return rows if scheduler == "pbs" else f'<?xml version="1.0"?>\n<Data>{rows}</Data>'


def submit(scheduler, spool):
    script = sys.stdin.buffer.read() if scheduler == "lsf" else Path(sys.argv[-1]).read_bytes()
    if b"nowhere" in script:
        if scheduler in RECORDED:
            replay(scheduler, "unknown queue")
        sys.exit("there is no queue nowhere")
    naming, reply, variables = SUBMISSION[scheduler]
    number = len(list(spool.glob("*.json"))) + 1
    (spool / f"{number}.sh").write_bytes(script)
    env = {**os.environ, **dict(pair.split("=") for pair in numbered(variables, number).split())}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    child = subprocess.Popen(["bash", spool / f"{number}.sh"], env=env, cwd="/", start_new_session=True, **streams)
    job = {"number": number, "pid": child.pid, "name": re.search(naming, script.decode())[1], "time": int(time.time())}
    (spool / f"{number}.json").write_text(json.dumps({**job, "cwd": os.getcwd(), "user": os.environ["USER"]}))
    print(f"Welcome to cluster 42\n{numbered(reply, number)}")


def running(spool):
    for path in sorted(spool.glob("*.json")):
        job = json.loads(path.read_text())
        with contextlib.suppress(OSError):
            if f"{job['number']}.sh" in Path(f"/proc/{job['pid']}/cmdline").read_text():
                yield {**job, "date": time.ctime(job["time"])}


def listing(scheduler, jobs):
    def each(template):
        return "".join(template.format(**job) for job in jobs)

    if scheduler in RECORDED:
        return replayed_listing(scheduler, jobs)
    if scheduler == "moab":
        rows = each(
            '<job JobID="Moab.{number}" DRMJID="9{number}.head" JobName="{name}" User="{user}" State="Running" '
            'MasterHost="head" ReqProcs="2" SubmissionTime="{time}" StartTime="{time}"/>'
        )
        return f'<Data><queue option="active">{"" if "-c" in sys.argv else rows}</queue></Data>'
    if scheduler == "lsf":
        records = [
            {"JOBID": str(job["number"]), "JOBINDEX": "0", "JOB_NAME": job["name"], "USER": job["user"], "STAT": "RUN"}
            | {"EXEC_HOST": "head:head", "SUBMIT_TIME": job["date"][4:16], "START_TIME": job["date"][4:16]}
            for job in jobs
        ]
        return json.dumps({"JOBS": len(jobs), "RECORDS": records}) if jobs else sys.exit("No job found")
    steps = each(
        "===== Job Step head.{number}.0 =====\n Job Step Id: head.{number}.0\n Job Name: {name}\n Owner: {user}\n"
        " Queue Date: {date}\n Status: Running\n Dispatch Time: {date}\n Task Instance: head:0:,\n"
    )
    return f"{steps}\n{len(jobs)} job step(s) in queue" if jobs else "llq: There is currently no job status to report."


def main():
    called = Path(sys.argv[0])
    scheduler = called.parent.name
    spool = Path("/home/alice/.spool", scheduler)
    spool.mkdir(parents=True, exist_ok=True)
    role = COMMANDS[scheduler].index(called.name)
    if role == 0:
        submit(scheduler, spool)
    elif called.name == "pbsnodes" or (called.name == "qstat" and sys.argv[1] in ("-B", "-Q")):
        replay(scheduler, " ".join([called.name, *sys.argv[1:]]))
    elif called.name == "qstat" and sys.argv[1].isdigit():
        sys.exit("\n".join(f"qstat: Unknown Job Id Error {number}.head" for number in sys.argv[1:]))
    elif role == 1:
        print(listing(scheduler, list(running(spool))))
    elif role == 2:
        numbers = {int(re.search(r"\d+", word)[0]) for word in sys.argv[1:] if word[0] != "-"}
        for job in running(spool):
            if job["number"] in numbers:
                os.killpg(job["pid"], signal.SIGKILL)
    elif called.name == "showconfig":
        print("ADMINCFG[1] USERS=root,alice")
    elif called.name == "bparams":
        print("\tSECURE_JOB_INFO_LEVEL = 0")
    else:
        print(HOSTS[scheduler])


if __name__ == "__main__":
    main()
