"""Grid Engine's own commands."""

import re

DELETE = "qdel"
DELETE_ALL = "qdel -f -u '*'"


def submit_command(options, nodes, pe):
    parallel = ["-pe", pe, nodes] if nodes > 1 else []
    return ["qsub", "-terse", "-cwd", "-j", "y", "-o", "gridengine.$JOB_ID.out", *parallel, *options]


def queue(cluster):
    listing = cluster.run(["qstat", "-xml", "-u", "*", "-s", "a", "-g", "d"]).stdout
    rows = [dict(re.findall(r"<(\w+)>([^<]*)</", row)) for row in listing.split("<job_list")[1:]]
    return {row["JB_job_number"] + (f".{row['tasks']}" if "tasks" in row else ""): row["state"] for row in rows}
