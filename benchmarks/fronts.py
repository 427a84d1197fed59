"""Every command and playbook on a real Slurm queue of 10, 1,000 and 10,000 waiting jobs, beside its floor."""

from tests.integration.cleaning import LEAK
from tests.lab.cluster import ROOT, Cluster

from .timing import Figure, duration, medians

SIZES = (10, 1000, 10_000)
# Several shapes of job, none of which can start while the first job holds a CPU on every node.
FILL = "seq {} {} | xargs -P2 -I@ sh -c 'sbatch -Q -o /dev/null --exclusive -t $((@ % 7 + 1)) -J j@ --wrap true'"
FLOORS = {"squeue": "squeue", "one ssh round": "ssh node1 true", "Ansible's start": "ansible-playbook /tmp/nothing.yml"}
COMMANDS = {
    "jobwarden jobs": "squeue",
    "jobwarden priority": "squeue",
    "jobwarden queues": "squeue",
    "jobwarden categories": "squeue",
    "jobwarden why 2": "squeue",
    "jobwarden watch --once --existing": "squeue",
    "jobwarden submit --dry-run --user alice -- true": "squeue",
    "uginfo all": "squeue",
    "jobwarden cleanup --dry-run 1": "one ssh round",
    "jobwarden cleanup --dry-run --owner alice": "one ssh round",
    "CDELNOOP=1 cdel 1": "one ssh round",
    "jobwarden sweep": "one ssh round",
    "jobwarden ranks": "one ssh round",
    "pps": "one ssh round",
    "jobwarden doctor": "one ssh round",
    "ansible-playbook cleanup_job.yml -C -e job=1": "Ansible's start",
    "ansible-playbook cleanup_job.yml -C -e owner=alice": "Ansible's start",
    "ansible-playbook sweep_orphans.yml": "Ansible's start",
    "ansible-playbook list_ranks.yml": "Ansible's start",
    "ansible-playbook priority_report.yml": "Ansible's start",
    "ansible-playbook submit_job.yml -C -e 'owner=alice command=true'": "Ansible's start",
}


def run(options):
    times = []
    with Cluster(schedulers="slurm") as cluster, cluster.slurm_setting("MaxJobCount=20000"):
        cluster.write("/etc/jobwarden/settings.json", '{"scheduler": "slurm"}', mode=0o644)
        cluster.write("/tmp/nothing.yml", "- {hosts: localhost, gather_facts: false, tasks: [debug: {}]}")
        cluster.start_mpi("slurm", LEAK)
        lines = {**FLOORS, **{line: line for line in COMMANDS}}
        here = f"cd {ROOT}/playbooks"
        work = {name: lambda line=line: cluster.run(f"{here}; {line} >/dev/null") for name, line in lines.items()}
        for had, size in zip((1, *SIZES), SIZES):
            cluster.run(FILL.format(had + 1, size), user="alice", timeout=900)
            times.append(medians(work, rounds=3 if size < SIZES[-1] else 1))
    for line, floor in sorted(COMMANDS.items(), key=lambda item: times[-1][item[1]] - times[-1][item[0]]):
        ours, floors = (", ".join(duration(each[name]) for each in times) for name in (line, floor))
        # Ten times the jobs may take ten times as long, and a quarter more for the noise in one run.
        linear = times[2][line] <= 12.5 * times[1][line]
        yield Figure(f"`{line}`", ours, f"{floor}: {floors}", target="linear", met=linear)
