"""Slurm's own commands. Each part of the lab that takes jobs has a file here with these four names."""

DELETE = "scancel"
DELETE_ALL = "squeue -aho %F | xargs -r scancel"


def submit_command(options, nodes, pe):
    """It reads a script, prints the job's number, and sends the job's output to SCHEDULER.NUMBER.out in the home."""
    return ["sbatch", "--parsable", "-N", nodes, "-o", "slurm.%A.out", "--open-mode=append", *options]


def queue(cluster):
    """The state of each listed job or task, by its id as DELETE takes it."""
    return dict(map(str.split, cluster.run(["squeue", "-ahr", "-o", "%i %t"]).stdout.splitlines()))
