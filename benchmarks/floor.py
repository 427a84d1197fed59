"""The least that a cleanup or a sweep can cost in Python and Ansible, with no code of ours in it.

The bare program has no evidence, guards, logs or report: it ends whatever alice has. It is for the test cluster alone.
"""

import json
import shlex

# It reads the files of each process that a survey needs, ends those that it is told to, and reads them all again.
ON_A_NODE = r"""
import json, os, re, select, sys
def survey():
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            files = [open(f"/proc/{pid}/stat", "rb").read()]
            if os.stat(f"/proc/{pid}").st_uid == 2001:
                files += [open(f"/proc/{pid}/{name}", "rb").read() for name in ("cmdline", "cgroup", "environ")]
                found.append([int(pid), repr(files[:3]), repr(re.findall(rb"JOB_ID=\d+", files[3]))])
        except OSError:
            pass
    print(json.dumps(found), flush=True)
survey()
for line in sys.stdin:
    for pid in json.loads(line):
        try:
            process = os.pidfd_open(pid)
            os.kill(pid, 9)
            select.select([process], [], [])
        except OSError:
            pass
    survey()
os._exit(0)
"""
ON_THE_HEAD = """
import json, subprocess, sys
plan = json.loads(sys.argv[1])
def ask_the_scheduler(rounds):
    for side_by_side in rounds:
        for child in [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in side_by_side]:
            child.wait()
ask_the_scheduler(plan["before"])
pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
sessions = [subprocess.Popen([*plan["ssh"], host, plan["command"]], **pipes) for host in plan["hosts"]]
found = {session: json.loads(session.stdout.readline()) for session in sessions}
ask_the_scheduler(plan["after"])
with_work = [session for session in sessions if found[session]]
for session in with_work:
    print(json.dumps([pid for pid, *_ in found[session]]), file=session.stdin)
for session in with_work:
    json.loads(session.stdout.readline())
for session in sessions:
    session.kill()
"""


def bare_cleanup(cluster, job, with_sudo=False, asks_as_we_do=True):
    """Find the job's hosts, survey them, delete the job, see that the delete was taken, and end what is left.

    Unless it `asks_as_we_do`, it learns nothing of hosts that are down, and takes a listing's word that a job is gone.
    """
    table, by_id = ["qstat", "-xml", "-g", "t", "-u", "*"], ["qstat", "-xml", "-j", job]
    before, after = [[table]], [[["qdel", job]], [table]]
    if asks_as_we_do:
        before.insert(0, [by_id, ["qconf", "-sel"], ["qselect", "-qs", "u"]])
        after[-1].append(by_id)
    _run_bare_program(cluster, before, after, with_sudo)


def bare_sweep(cluster):
    """List the hosts, survey them, list the jobs, and end what is left."""
    _run_bare_program(cluster, [[["sinfo", "-N"]]], [[["squeue"]]], with_sudo=False)


def _run_bare_program(cluster, before, after, with_sudo):
    command = f"/usr/bin/python3 -I -S -c {shlex.quote(ON_A_NODE)}"
    plan = {"hosts": cluster.nodes, "before": before, "after": after, "ssh": ["ssh", "-T"], "command": command}
    if with_sudo:
        plan.update(ssh=["ssh", "-T", "-l", "carol"], command=f"sudo -n {command}")
    cluster.run(["python", "-c", ON_THE_HEAD, json.dumps(plan)])


def write_empty_playbook(cluster):
    play = {"hosts": "localhost", "gather_facts": False, "tasks": [{"debug": {}}]}
    return cluster.write("/tmp/nothing.yml", json.dumps([play]))


def bare_playbook(cluster, hosts):
    """One task that does nothing, and then a line in the recap for each of this many hosts."""
    plays = [{"hosts": name, "gather_facts": False, "tasks": [{"debug": {}}]} for name in ("localhost", "all")]
    path = cluster.write("/tmp/bare.yml", json.dumps(plays))
    return lambda: cluster.playbook(path, "-i", ",".join(cluster.nodes[:hosts]) + ",")
