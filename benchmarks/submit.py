"""Submitting beside sbatch, listing a long queue, and the cost of waiting."""

import json

from tests.lab.cluster import Cluster

from .timing import Figure, duration, faster, medians, under

JOBS = 200
SCRIPT = "#!/bin/sh\ntrue\n"
# Timed inside the cluster, so that entering it is not counted.
TURNS = """
import statistics, subprocess, sys, time
times = [[], []]
for _ in range(21):
    for found, line in zip(times, sys.argv[1:]):
        start = time.perf_counter()
        subprocess.run(line.split(), stdout=subprocess.DEVNULL, check=True)
        found.append(time.perf_counter() - start)
print(*map(statistics.median, times))
"""
COST = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""
# No real scheduler takes 100,000 jobs in the time of a benchmark, so these repeat a real job's row under new ids.
REPEATING = {
    "squeue": """
row = subprocess.check_output(["/usr/bin/squeue", *sys.argv[1:], "--states=pending"], text=True).splitlines()[0]
number, bar, rest = row.partition("|")
for n in range(1, count + 1):
    print(str(n) + (bar + rest).replace(f"|{number}|", f"|{n}|", 2))
""",
    "qstat": """
reply = subprocess.check_output(["/usr/bin/qstat", *sys.argv[1:]], text=True)
before, row, after = re.split(r"(?s)(<job_list.*</job_list>)", reply)
first, rest = re.split(r"(?<=<JB_job_number>)\\d+", row)
print(before)
for n in range(1, count + 1):
    print(first, n, rest, sep="")
print(after)
""",
}
LISTER = {"slurm": "squeue", "gridengine": "qstat"}


def run(options):
    with Cluster(1) as cluster:
        cluster.write("/home/alice/plain.sh", SCRIPT, user="alice")
        yield overhead(cluster)
        cluster.reset()
        for scheduler in LISTER:
            yield from listing(cluster, scheduler)
        cluster.reset()
        yield batch(cluster)
        yield waiting(cluster)


def overhead(cluster):
    lines = ["sbatch --hold plain.sh", "jobwarden submit --scheduler slurm --scheduler-options=--hold -- true"]
    bare, ours = map(float, cluster.run(["python3", "-c", TURNS, *lines], user="alice").stdout.split())
    figure = under("`jobwarden submit`, time added to sbatch", round(1000 * (ours - bare)), 60, "ms")
    return figure._replace(beside=f"sbatch: {duration(bare)}")


def batch(cluster):
    options = {"scheduler": "slurm", "scheduler_options": "--hold", "jobs": [{"command": "true"}] * JOBS}
    tasks = {
        "list": {"jobwarden.hpc.job_submit": options},
        "loop": {"command": "sbatch --hold /home/alice/plain.sh", "loop": list(range(JOBS))},
    }
    for name, task in tasks.items():
        book = [{"hosts": "localhost", "gather_facts": False, "tasks": [task]}]
        cluster.write(f"/home/alice/{name}.yml", json.dumps(book))
    env = {"ANSIBLE_PIPELINING": "1"}  # the loop's best case
    times = medians(
        {name: lambda name=name: cluster.playbook(f"/home/alice/{name}.yml", user="alice", env=env) for name in tasks},
        rounds=1,
    )
    assert len(cluster.queue("slurm")) == 2 * JOBS
    return faster(f"{JOBS} jobs in one `job_submit` task", times["list"], "a loop of sbatch", times["loop"], 10)


def listing(cluster, scheduler):
    cluster.submit(scheduler, "true", *(["--hold", "-t", "60"] if scheduler == "slurm" else ["-h", "-l", "h_rt=3600"]))
    costs = {}
    for count in (10_000, 100_000):
        stand_in = f"#!/usr/bin/python3\nimport re, subprocess, sys\ncount = {count}{REPEATING[LISTER[scheduler]]}"
        with cluster.temporary(f"/srv/bin/{LISTER[scheduler]}", stand_in):
            command = ["jobwarden", "jobs", "--scheduler", scheduler, "--json"]
            costs[count] = list(map(float, cluster.run(["python3", "-c", COST, *command]).stdout.split()))
            assert count > 10_000 or len(json.loads(cluster.run(command).stdout)["jobs"]) == count
    (few, _), (many, peak) = costs.values()
    case = f"Listing 100,000 {scheduler} jobs as JSON"
    yield Figure(
        f"{case}, CPU", duration(many), f"10,000: {duration(few)}", f"{many / few:.1f}x", "13x at most", many < 13 * few
    )
    yield under(f"{case}, memory", round(peak), 400, "MB")


def waiting(cluster):
    jobs, seconds, interval = list(cluster.queue("slurm")), 4, 1
    command = ["jobs", "--scheduler=slurm", "--wait", f"--wait-timeout={seconds}", f"--interval={interval}", *jobs]
    with cluster.temporary("/srv/bin/squeue", '#!/bin/sh\necho >>/home/root/calls\nexec /usr/bin/squeue "$@"\n'):
        cluster.jobwarden(*command, status=1)
    queries, rounds = len(cluster.file("/home/root/calls").read_text()), seconds // interval + 1
    case = f"Waiting {seconds} s for {len(jobs)} jobs"
    return Figure(case, f"{queries} queries", f"{rounds} rounds", target="1 a round", met=queries <= rounds)
