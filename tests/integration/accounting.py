"""Ask a test cluster's accounts through the product's back end."""

import json

from tests.lab.cluster import ROOT

PROGRAM = """
import json, sys, time
from module_utils import schedulers
from module_utils.hosts.head import Head
runs = schedulers.choose(Head(), sys.argv[1]).past_runs(time.time() - 600, time.time(), "alice", sys.argv[2:])
print(json.dumps([run._asdict() for run in runs], default=str))
"""


def past_runs(cluster, scheduler, *jobs, at_least=1):
    """Alice's runs of the last ten minutes, or None while the accounts have too few."""
    done = cluster.run(["python3", "-c", PROGRAM, scheduler, *jobs], env={"PYTHONPATH": ROOT / "plugins"}, check=False)
    has_no_file_yet = "qacct failed" in done.stderr and "/accounting" in done.stderr
    assert done.returncode == 0 or has_no_file_yet, done.stderr
    runs = json.loads(done.stdout or "[]")
    return runs if len(runs) >= at_least else None
