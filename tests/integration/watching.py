"""Steps that the mirror's tests share."""

import contextlib
import json
import time

from tests.lab.cluster import wait_until

HOLD = {"gridengine": "-h", "slurm": "--hold"}
RERUNNABLE = {"gridengine": ["-r", "y"], "slurm": []}


def held(cluster, scheduler, *options, user="alice"):
    return cluster.submit(scheduler, "true", HOLD[scheduler], *options, user=user)


def started(cluster, scheduler, *options, **how):
    job = cluster.submit(scheduler, "echo ready; exec sleep 600", *options, **how)
    cluster.wait_for_output(scheduler, job)
    return job


def requeue(cluster, scheduler, job):
    if scheduler == "gridengine":
        cluster.run(["qmod", "-rj", job])
        return
    cluster.run(["scontrol", "requeue", job])
    wait_until(lambda: cluster.queue("slurm")[job] == "PD", "the requeue")
    # Slurm would wait two minutes; and nodes refuse a run that starts in the second in which the last was revoked.
    revoked = int(time.time())
    wait_until(lambda: time.time() > revoked + 1, "the next second")
    cluster.run(["scontrol", "update", f"job={job}", "starttime=now"])


def groups(cluster, scheduler):
    """The ids in each category."""
    return sorted(
        category["jobs"] for category in cluster.jobwarden("categories", "--scheduler", scheduler)["categories"]
    )


def sets(*expected):
    return sorted(map(list, expected))


def add(cluster, option, text):
    """Define a Grid Engine object."""
    cluster.run(["qconf", option, cluster.write("/tmp/object", text, mode=0o644)])


@contextlib.contextmanager
def undone_by(cluster, undo):
    try:
        yield
    finally:
        cluster.run(undo, check=False)


def tasks(cluster, module, *calls):
    """Run a module in one playbook, once for each pair of arguments and keywords. Return the results and the output."""
    steps = [
        {f"jobwarden.hpc.{module}": arguments, "register": f"result{index}", "ignore_errors": True, **keywords}
        for index, (arguments, keywords) in enumerate(calls)
    ]
    results = ", ".join(step["register"] for step in steps)
    steps.append({"copy": {"content": f"{{{{ [{results}] | to_json }}}}", "dest": "/tmp/results.json"}})
    play = json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": steps}])
    output = cluster.playbook(cluster.write("/tmp/play.yml", play), env={"ANSIBLE_PIPELINING": "1"}).stdout
    return json.loads(cluster.file("/tmp/results.json").read_text()), output


def task(cluster, module, **arguments):
    (result,), output = tasks(cluster, module, (arguments, {"ignore_errors": False}))
    return {**result, "output": output}


class Watch:
    """One `jobwarden watch --once` after another, so that every step is also a restart."""

    def __init__(self, cluster, scheduler):
        cluster.file("/tmp/watch.json").unlink(missing_ok=True)
        self.cluster, self.events = cluster, []
        self.command = ["jobwarden", "watch", "--scheduler", scheduler, "--state", "/tmp/watch.json"]
        assert self.look() == []

    def look(self):
        found = list(map(json.loads, self.cluster.run([*self.command, "--once"]).stdout.splitlines()))
        self.events += found
        return found

    def until(self, event, **fields):
        """The last such event, once there is one."""

        def last():
            wanted = {"event": event, **fields}.items()
            return next((line for line in reversed(self.events) if wanted <= line.items()), None)

        wait_until(lambda: last() or (self.look() and last()), f"{event} {fields} among {self.events}")
        return last()

    def story(self, job):
        return [line["event"] for line in self.events if line["job"] == job]
