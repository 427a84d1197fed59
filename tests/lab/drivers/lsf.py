"""volclava's own commands."""

import re

from .pbs import with_preamble

DELETE = "bkill"
DELETE_ALL = "bkill -s KILL -u all 0"
REQUEUE = "brequeue -u all"


def submit_command(options, nodes, pe):
    command = ["bsub", "-o", "/dev/null", "-n", nodes, "-R", "span[ptile=1]", *options]
    return with_preamble("lsf", "$LSB_JOBID", "$LSB_DJOB_HOSTFILE", *command)


def queue(cluster):
    listing = cluster.run(["bjobs", "-u", "all", "-w"], check=False).stdout
    return dict(re.findall(r"(?m)^(\d+) +\S+ +(\S+)", listing))
