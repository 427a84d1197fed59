"""Torque's own commands."""

from . import pbs

DELETE = "qdel"
DELETE_ALL = "qselect -s EHQRTW | xargs -r qdel -p"
REQUEUE = "qrerun"
queue = pbs.queue


def submit_command(options, nodes, pe):
    return pbs.qsub("torque", "-l", f"nodes={nodes}", *options)
