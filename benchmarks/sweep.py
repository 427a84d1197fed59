"""Sweeping a fleet beside playbooks and clush that do less, and how the controller's cost grows."""

import json
import subprocess
import sys

from tests.integration.cleaning import job_variables, left
from tests.lab.cluster import ROOT, Cluster, wait_until

from . import floor
from .playbooks import AS_AWX
from .timing import Figure, duration, faster, medians, under

INVENTORY = "[compute]\nnode[1:{}]\n[compute:vars]\nansible_python_interpreter=/usr/bin/python3\n"
SHARED = "ControlMaster auto\nControlPersist 600\nControlPath /tmp/ssh-%r@%h\n"
TUNED = {"ANSIBLE_PIPELINING": "1", "ANSIBLE_FORKS": "64", "ANSIBLE_SSH_ARGS": "-o ControlPath=/tmp/ssh-%r@%h"}
# The peers ask no scheduler and check nothing: they are told which processes to end.
FIND = "ps axeww | awk '/SLURM_JOB_I[D]=7001/ {print $1}'"
SHELL_TASKS = [
    {"shell": FIND, "register": "found"},
    {"shell": "kill {{ found.stdout_lines | join(' ') }} 2>/dev/null; true"},
    {"shell": "for p in {{ found.stdout_lines | join(' ') }}; do while [ -e /proc/$p ]; do sleep 0.01; done; done"},
    {"shell": FIND},
]
# The least that a module can be: it scans /proc, and ends what it is given.
MODULE = """#!/usr/bin/python
import glob, os, time
from ansible.module_utils.basic import AnsibleModule
module = AnsibleModule({"pids": {"type": "list", "elements": "int", "default": []}})
for pid in module.params["pids"]:
    os.kill(pid, 15)
while any(os.path.exists(f"/proc/{pid}") for pid in module.params["pids"]):
    time.sleep(0.005)
def names_job(path):
    try:
        return b"SLURM_JOB_ID=7001" in open(path, "rb").read()
    except OSError:
        return False
module.exit_json(pids=[int(path.split("/")[2]) for path in glob.glob("/proc/[0-9]*/environ") if names_job(path)])
"""
MODULE_TASKS = [{"scan": {}, "register": "found"}, {"scan": {"pids": "{{ found.pids }}"}}]
SWEEP = ["jobwarden", "sweep", "--scheduler", "slurm", "--min-age", "0"]
COST = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def run(options):
    subprocess.run([ROOT / "tests/lab/install.sh", "clustershell"], check=True)
    with Cluster(64, schedulers="slurm") as cluster:
        yield from beside_peers(warmed(cluster, "root", "carol"))
    with Cluster(200, schedulers="slurm") as cluster:
        yield from growth(warmed(cluster, "root"))
    seconds, megabytes = json.loads(subprocess.check_output([sys.executable, "-m", "benchmarks.recorded_fleet"]))
    yield under("Deciding on 5,000 recorded hosts of 128 ranks", seconds, 15, "s")
    yield under("Deciding on 5,000 recorded hosts of 128 ranks, memory", round(megabytes), 1500, "MB")


def warmed(cluster, *users):
    cluster.write("/home/root/.ssh/config", SHARED, mode=0o600)
    cluster.write("/tmp/hosts.ini", INVENTORY.format(len(cluster.nodes)), mode=0o644)
    for user in users:
        cluster.run(f"printf '%s\\n' {' '.join(cluster.nodes)} | xargs -P16 -I@ ssh -n -l {user} @ true &>/dev/null")
    return cluster


def clush(hosts):
    return ["/usr/bin/clush", "-f", "64", "-w", f"node[1-{hosts}]", "ps axeww"]


def beside_peers(cluster):
    cluster.write("/tmp/peers/library/scan.py", MODULE)
    for name, tasks in (("shell", SHELL_TASKS), ("modules", MODULE_TASKS)):
        cluster.write(
            f"/tmp/peers/{name}.yml", json.dumps([{"hosts": "compute", "gather_facts": False, "tasks": tasks}])
        )

    def leak_on(hosts):
        assert not (rest := left(cluster)), f"the last contender left {rest}"
        for host in hosts:
            three = "for _ in 1 2 3; do setsid -f sleep 600; done &>/dev/null"
            cluster.run(three, host, "alice", job_variables("slurm", "7001"))
        wait_until(lambda: len(cluster.processes("alice", "^sleep")) == 3 * len(hosts), "the leaks")

    def playbook(name, *flags, **variables):
        return lambda: cluster.playbook(name, "-i", "/tmp/hosts.ini", *flags, env=TUNED, **variables)

    ours = {"ours": playbook("sweep_orphans", scheduler="slurm", min_age=0), "shell": playbook("/tmp/peers/shell.yml")}
    others = {
        "modules": playbook("/tmp/peers/modules.yml"),
        "sudo": playbook("sweep_orphans", *AS_AWX, scheduler="slurm", min_age=0),
    }
    few = medians({**ours, **others}, 3, lambda: leak_on(cluster.nodes[:4]))
    case = "Sweep playbook, 64 hosts, leaks on"
    yield faster(f"{case} 4", few["ours"], "four shell tasks", few["shell"], 20)
    yield faster(f"{case} 4, with -b", few["sudo"], "four shell tasks", few["shell"], 20)
    yield faster(f"{case} 4", few["ours"], "two module tasks", few["modules"], 3)
    many = medians(ours, 3, lambda: leak_on(cluster.nodes))
    yield faster(f"{case} all", many["ours"], "four shell tasks", many["shell"], 5)

    def three_rounds():
        for _ in range(3):
            cluster.run(clush(64))

    def leak_again():
        cluster.run(SWEEP)
        leak_on(cluster.nodes[:4])

    contenders = {"ours": lambda: cluster.run(SWEEP), "clush": three_rounds, "bare": lambda: floor.bare_sweep(cluster)}
    times = medians(contenders, 5, leak_again)
    yield faster("`jobwarden sweep`, 64 hosts, leaks on 4", times["ours"], "`clush ps axeww` x3", times["clush"], 2)
    yield Figure("Floor on 64 hosts: the bare program", duration(times["bare"]))
    (seconds,) = medians({"bare": floor.bare_playbook(cluster, 4)}).values()
    yield Figure("Floor on 64 hosts: the bare playbook", duration(seconds))


def growth(cluster):
    def cost(command):
        runs = [cluster.run(["python", "-c", COST, *command], env=TUNED).stdout.split() for _ in range(3)]
        return min(float(cpu) for cpu, _ in runs), min(float(memory) for _, memory in runs)

    def command(hosts):
        return [*SWEEP, "--hosts", f"node[1-{hosts}]"]

    def playbook(hosts):
        inventory = cluster.write("/tmp/some.ini", INVENTORY.format(hosts), mode=0o644)
        return ["ansible-playbook", ROOT / "playbooks/sweep_orphans.yml", "-i", inventory, "-e", "scheduler=slurm"]

    for name, front in (("`jobwarden sweep`", command), ("sweep playbook", playbook)):
        costs = [cost(front(hosts)) for hosts in (20, 110, 200)]
        for index, (what, unit) in enumerate((("CPU", "s"), ("memory", "MB"))):
            small, middle, large = (each[index] for each in costs)
            # Linear: the second 90 hosts cost no more than the first, give or take a tenth of the whole.
            linear = large - middle <= middle - small + large / 10
            figures = f"{small:.3g}, {middle:.3g}, {large:.3g} {unit}"
            yield Figure(f"Controller {what} for 20, 110 and 200 hosts, {name}", figures, target="linear", met=linear)
    yield faster(
        "Controller CPU, `jobwarden sweep`, 200 hosts",
        cost(command(200))[0],
        "one `clush` round",
        cost(clush(200))[0],
        0.5,
    )
