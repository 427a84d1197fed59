"""What a run costs before any code of ours has done anything."""

import json

# The least that a survey needs of the standard library.
PYTHON = "python3 -I -S -c 'import json, os, re'"


def write_empty_playbook(cluster):
    play = {"hosts": "localhost", "gather_facts": False, "tasks": [{"debug": {}}]}
    return cluster.write("/tmp/nothing.yml", json.dumps([play]))


def empty_playbook(cluster):
    path = write_empty_playbook(cluster)
    return lambda: cluster.playbook(path)


def ssh_round(cluster):
    line = f'for host in {" ".join(cluster.nodes)}; do ssh -n $host "/usr/bin/{PYTHON}" & done; wait'
    return lambda: cluster.run(line)
