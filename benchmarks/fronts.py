"""Every command, playbook and module on real queues of 10, 1,000 and 10,000 waiting jobs, beside its floor."""

import contextlib
import json

from tests.integration.cleaning import LEAK
from tests.lab.cluster import ROOT, SCHEDULERS, Cluster

from .timing import Figure, duration, medians

SIZES = (10, 1000, 10_000)
# Job 1 runs, job 2 is over, and the rest wait, in several shapes: each needs a CPU that job 1 holds.
FILL = {
    "slurm": "seq {first} {last} | xargs -P2 -I@ sh -c "
    "'sbatch -Q -o /dev/null --exclusive -t $((@ % 7 + 1)) -J j@ --wrap true'",
    # qsub is slow, and qresub copies thousands of jobs in as long.
    "gridengine": "if (({first} == 1)); then seq {last} | xargs -I@ qsub -b y -pe loose 128 -l h_rt=@:0:0 true; "
    "else qresub $(seq {first} {last} | awk '{{print $1 % 7 + 3}}'); fi",
}
LISTING = {"slurm": "squeue", "gridengine": "qstat -u '*'"}
AS_ALICE = "runuser -u alice -- env -C /home/alice"
# For each floor, the lines of bash that are held against it.
COMMANDS = {
    "{listing}": [
        "jobwarden jobs",
        "jobwarden priority",
        "jobwarden queues",
        "jobwarden categories",
        "jobwarden why 3",
        "jobwarden watch --once --existing",
        "jobwarden submit --dry-run --user alice -- true",
        "uginfo all",
        "{alice} ugsubmit 128 -cluster {scheduler} --- true",
    ],
    "ssh node1 true": [
        "jobwarden cleanup --dry-run 1",
        "jobwarden cleanup --dry-run --owner alice --all",
        "CDELNOOP=1 cdel 1",
        "{alice} ugcancel $(</home/alice/lastRun/jobid)",
        "jobwarden sweep",
        "jobwarden ranks",
        "pps",
        "jobwarden doctor",
        "jobwarden node node1 --sample 0",
        "jobwarden history",
        "jobwarden leaks",
    ],
    "ansible-playbook /tmp/debug.yml": [
        "ansible-playbook cleanup_job.yml -C -e job=1",
        "ansible-playbook cleanup_job.yml -C -e owner=alice -e all_jobs=true",
        "ansible-playbook sweep_orphans.yml",
        "ansible-playbook list_ranks.yml",
        "ansible-playbook priority_report.yml",
        "ansible-playbook submit_job.yml -C -e 'owner=alice command=true'",
        "ansible-playbook /tmp/job_info.yml",
        "ansible-playbook /tmp/job_wait.yml",
        "ansible-playbook /tmp/queue_info.yml",
        "ansible-playbook /tmp/category_info.yml",
        "ansible-playbook /tmp/scheduler_config.yml",
        "ansible-playbook /tmp/node_info.yml",
        "ansible-playbook /tmp/history_info.yml",
        "ansible-playbook /tmp/leak_info.yml",
    ],
    "ansible-playbook /tmp/ping.yml -i node1,": ["ansible-playbook /tmp/job_processes.yml -i node1,"],
}
# The modules that no playbook of ours runs, and two of Ansible's own, each as a playbook of one task.
TASKS = {
    "ansible.builtin.debug": ("localhost", {}),
    "ansible.builtin.ping": ("node1", {}),
    "jobwarden.hpc.job_info": ("localhost", {}),
    "jobwarden.hpc.job_wait": ("localhost", {"job": "2"}),
    "jobwarden.hpc.queue_info": ("localhost", {}),
    "jobwarden.hpc.category_info": ("localhost", {}),
    "jobwarden.hpc.scheduler_config": ("localhost", {"settings": {"weight_waiting_time": 0}}),
    "jobwarden.hpc.node_info": ("localhost", {"host": "node1", "sample": 0}),
    "jobwarden.hpc.history_info": ("localhost", {}),
    "jobwarden.hpc.leak_info": ("localhost", {}),
    "jobwarden.hpc.job_processes": ("node1", {"job": "2"}),
}


def run(options):
    for scheduler in SCHEDULERS:
        words = {"listing": LISTING[scheduler], "alice": AS_ALICE, "scheduler": scheduler}
        floors = {
            line.format(**words): floor.format(**words)
            for floor, lines in COMMANDS.items()
            for line in lines
            if scheduler == "gridengine" or "scheduler_config" not in line
        }
        times = list(measure(scheduler, [*floors.values(), *floors]))
        for line, floor in sorted(floors.items(), key=lambda item: times[-1][item[1]] - times[-1][item[0]]):
            ours, theirs = (", ".join(duration(each[name]) for each in times) for name in (line, floor))
            # Ten times the jobs may take ten times as long, and a quarter more for the noise in one run.
            linear = times[2][line] <= 12.5 * times[1][line]
            case = f"{scheduler}: `{line.removeprefix(AS_ALICE).strip()}`"
            yield Figure(case, ours, f"`{floor}`: {theirs}", target="linear", met=linear)


def measure(scheduler, lines):
    """Each line's time, for each length of the queue."""
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(Cluster(schedulers=scheduler))
        if scheduler == "slurm":
            stack.enter_context(cluster.slurm_setting("MaxJobCount=20000"))
        for host in ("head", "node1"):
            cluster.write("/etc/jobwarden/settings.json", json.dumps({"scheduler": scheduler}), host, mode=0o644)
        for module, (host, arguments) in TASKS.items():
            play = {"hosts": host, "gather_facts": False, "tasks": [{module: arguments}]}
            cluster.write(f"/tmp/{module.rpartition('.')[2]}.yml", json.dumps([play]))
        cluster.start_mpi(scheduler, LEAK)
        cluster.run("cd ~alice; jobwarden submit --user alice -- true && jobwarden jobs --wait 2")
        here = f"cd {ROOT}/playbooks"
        work = {line: lambda line=line: cluster.run(f"{here}; {line} >/dev/null") for line in lines}
        for had, size in zip((0, *SIZES), SIZES):
            cluster.run(FILL[scheduler].format(first=had + 1, last=size), user="alice", timeout=900)
            yield medians(work, rounds=3 if size < SIZES[-1] else 1)
