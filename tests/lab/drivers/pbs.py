"""OpenPBS's own commands."""

import re

DELETE = "qdel"
DELETE_ALL = "qselect | xargs -r qdel -W force"
REQUEUE = "qrerun"


def with_preamble(scheduler, number, host_file, *command):
    """A submit command whose script writes its output as it goes, and tells the MPIs its hosts."""
    lines = [
        f"exec >>~/{scheduler}.{number}.out 2>&1",
        f"export OMPI_MCA_orte_default_hostfile={host_file} HYDRA_HOST_FILE={host_file}",
    ]
    return ["bash", "-c", '{ read -r first; printf "%s\\n" "$first" "$0"; cat; } | "$@"', "\n".join(lines), *command]


def qsub(scheduler, *options):
    return with_preamble(scheduler, "${PBS_JOBID%%[.[]*}", "$PBS_NODEFILE", "qsub", "-j", "oe", *options)


def submit_command(options, nodes, pe):
    return qsub("pbs", "-l", f"select={nodes}:ncpus=1", "-l", "place=scatter", *options)


def queue(cluster):
    rows = re.findall(r"(?m)^(\d[^.\s]*)\S* .* (\w) +\S+ *$", cluster.run(["qstat", "-t"]).stdout)
    return {job: state for job, state in rows if state not in "CFX"}
