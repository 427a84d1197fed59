import json
import subprocess

from tests.integration.installing import fresh
from tests.lab.cluster import ROOT

JOBWARDEN = "/usr/local/bin/jobwarden"
FIRST_RELEASE = "f47cc7c"
INVENTORY = """
[head]
master ansible_host=head
[compute]
{nodes}
[all:vars]
ansible_python_interpreter=/usr/bin/python3
ansible_pipelining=true
"""


def install(*packages):
    """Call it before the cluster starts."""
    subprocess.run([ROOT / "tests/lab/install.sh", *packages], check=True)


def first_release():
    """A copy of 0.1.0, from the repository's history. It is in the tests' environment, which every cluster shows."""
    path = fresh("jobwarden-0.1.0")
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    subprocess.run(["tar", "-xC", path], input=archive, check=True)
    return path


def deploy(cluster, *options, groups="", playbook="deploy", **variables):
    """`groups` is more of the inventory."""
    text = INVENTORY.format(nodes="\n".join(cluster.nodes)) + groups
    return cluster.playbook(playbook, "-i", cluster.write("/tmp/hosts.ini", text, mode=0o644), *options, **variables)


def apply(cluster, *roles, hosts="compute", options=(), **variables):
    play = {"hosts": hosts, "gather_facts": False, "roles": [f"jobwarden.hpc.{role}" for role in roles]}
    path = cluster.write("/tmp/roles.yml", json.dumps([play]), mode=0o644)
    return deploy(cluster, *options, playbook=path, **variables)


def refusal(cluster, *roles, **variables):
    done = apply(cluster, *roles, check=False, **variables)
    assert done.returncode != 0, done.stdout
    return " ".join((done.stdout + done.stderr).split())


def summary(done):
    """The lines with which deploy.yml ends."""
    last_task = done.stdout.rpartition("TASK [Sum up]")[2]
    return json.JSONDecoder().raw_decode(last_task[last_task.index("{") :])[0]["msg"]


def logged(cluster, log, host="node1", user="root", check=True):
    done = cluster.run([f"{JOBWARDEN}-logs", log], host, user, check=check)
    return list(map(json.loads, done.stdout.splitlines()))


def installed_files(cluster, host):
    """Every file that the host has gained or changed in /etc and /usr/local, with its contents or its target."""
    found = {}
    for top in ("etc", "usr/local"):
        upper = cluster.state / f"node/{host}/layers/{top}/upper"
        for path in upper.rglob("*"):
            if path.is_symlink() or path.is_file():
                found[f"/{top}/{path.relative_to(upper)}"] = path.readlink() if path.is_symlink() else path.read_bytes()
    return found
