"""Long-running commands on a test cluster's head, among them the real ansible-rulebook."""

import contextlib
import fcntl
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from .cluster import ROOT, wait_until

# Under sys.prefix, which the cluster's hosts can see. It has an ansible-core of its own: ours also finds the checkout's
# links in playbooks/collections, which hold no rulebook, and ansible-rulebook takes the copy whose path sorts first.
HOME = Path(sys.prefix) / "rulebook"
NAME = "jobwarden.hpc.end_leftovers"


def install():
    if not shutil.which("java"):
        subprocess.run([ROOT / "tests/lab/install.sh", "default-jre-headless"], check=True)
    with open(f"{HOME}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (HOME / "ready").exists():
            subprocess.run([sys.executable, "-m", "venv", "--clear", HOME], check=True)
            subprocess.run([HOME / "bin/pip", "install", "--quiet", "ansible-core", "ansible-rulebook"], check=True)
            (HOME / "ready").touch()


@contextlib.contextmanager
def service(cluster, command, **how):
    """A command on the head that gets a TERM when we are done with it."""
    pid_file = f"/tmp/service.{os.urandom(4).hex()}"
    child = cluster.spawn(["sh", "-c", f'echo $$ >{pid_file}; exec "$@"', "sh", *command], **how)
    pid = wait_until(lambda: cluster.file(pid_file).exists() and cluster.file(pid_file).read_text().strip(), command)
    try:
        yield child
    finally:
        if child.poll() is None:
            cluster.run(["kill", pid], check=False)
        child.wait(120)


@contextlib.contextmanager
def running(cluster, scheduler):
    """Yield once the source has had its first look. The value is a function that gives the output so far."""
    install()
    path = cluster.path.replace(f"{sys.prefix}/bin", f"{HOME}/bin")
    env = {"PATH": path, "ANSIBLE_COLLECTIONS_PATH": "/srv/collections", "PYTHONUNBUFFERED": "1"}
    if not cluster.file("/srv/collections").exists():
        cluster.run(["ansible-galaxy", "collection", "install", "--offline", ROOT], env=env)
    cluster.write("/srv/inventory/hosts.ini", "\n".join(["[compute]", *cluster.nodes, ""]), mode=0o644)
    variables = cluster.write("/srv/variables.json", json.dumps({"scheduler": scheduler}), mode=0o644)
    saved = _state(cluster, scheduler)
    command = ["ansible-rulebook", "--rulebook", NAME, "--inventory", "/srv/inventory/", "--vars", variables]
    log = cluster.state / "log/rulebook"
    with log.open("w") as output, service(cluster, command, env=env, stdout=output, stderr=output) as child:
        try:
            wait_until(lambda: saved.exists() or child.poll() is not None, "the rulebook to start", 180)
            assert child.poll() is None
            yield log.read_text
        except AssertionError as error:
            raise AssertionError(f"{error}; ansible-rulebook said:\n{log.read_text()}") from error


def wait_until_seen(cluster, scheduler, *jobs):
    """Wait until the event source knows that these jobs run."""

    def seen():
        return {run[0] for run in json.loads(_state(cluster, scheduler).read_text())["runs"]}

    wait_until(lambda: seen() >= set(jobs), "the event source to poll")


def _state(cluster, scheduler):
    return cluster.file(f"/var/lib/jobwarden/watch/end_leftovers.{scheduler}.json")
