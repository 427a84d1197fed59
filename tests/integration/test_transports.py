"""One set of tests for both of the command line's transports."""

import re

import pytest

from tests.integration.cleaning import LEAK, job_variables, left, plant, serial

LAB = {"nodes": 2, "schedulers": "slurm"}
CONFIG = "/home/root/.ssh/config"


@pytest.fixture(params=["openssh", "paramiko"])
def clean(request, cluster):
    def clean(job="7001", *options, **more):
        arguments = "--scheduler", "slurm", "--transport", request.param, "--grace", "0.5", *options, job
        return cluster.jobwarden("cleanup", *arguments, **more)

    return clean


@pytest.fixture
def orphan(cluster):
    return plant(cluster, "orphan", "node2", env=job_variables("slurm", "7001"))


def logins(cluster, host):
    return cluster.file("/var/log/sshd.log", host).read_text().count("Accepted")


def test_job_is_cleaned_with_one_login_on_each_host(cluster, clean):
    job = cluster.start_mpi("slurm", LEAK, nodes=2)
    before = logins(cluster, "node2")
    assert clean(job)["hosts"]["reached"] == cluster.nodes
    assert (left(cluster), logins(cluster, "node2")) == (set(), before + 1)


def test_ssh_config_gives_the_user_and_a_jump_host_through_an_include(cluster, clean, orphan):
    before = logins(cluster, "node1")
    cluster.write("/home/root/.ssh/more", "Host node2\n  User alice\n  ProxyJump root@node1\n", mode=0o600)
    with cluster.temporary(CONFIG, "Include more\n", mode=0o600):
        clean("7001", "--owner", "alice")
    assert (left(cluster), logins(cluster, "node1")) == (set(), before + 2)
    assert cluster.file("/var/tmp/jobwarden-2001/signals.jsonl", "node2").exists()


def test_key_that_only_the_agent_has_is_used(cluster, clean, orphan):
    cluster.run("cp .ssh/id_ed25519 /tmp/key; rm -f /tmp/agent; ssh-agent -a /tmp/agent >/tmp/agent.env")
    agent = {"SSH_AUTH_SOCK": "/tmp/agent"}
    cluster.run("ssh-add /tmp/key; rm .ssh/id_ed25519", env=agent)
    try:
        assert clean("7001", "--leftovers-only", status=1)["hosts"]["failed"] == cluster.nodes
        clean(env=agent)
    finally:
        cluster.run(". /tmp/agent.env; ssh-agent -k; mv /tmp/key .ssh/id_ed25519")
    assert left(cluster) == set()


@pytest.mark.parametrize("known", ["", "node2 {other}", "* {right}\n@revoked * {right}", "*,!node2 {right}"])
def test_host_key_that_is_unknown_wrong_or_revoked_is_refused(cluster, clean, orphan, known):
    keys = {"other": "/home/bob/.ssh/id_ed25519.pub", "right": "/etc/ssh/lab_host_key.pub"}
    cluster.write(
        "/tmp/known", known.format(**{name: cluster.file(path).read_text().strip() for name, path in keys.items()})
    )
    with cluster.temporary(CONFIG, "GlobalKnownHostsFile /tmp/known\n", mode=0o600):
        assert "node2" in clean("7001", "--leftovers-only", status=1)["hosts"]["failed"]
    assert left(cluster) == {orphan}


def test_hashed_host_name_is_recognised(cluster, clean, orphan):
    cluster.run("ssh-keyscan -H node1 node2 >/tmp/known")
    with cluster.temporary(CONFIG, "GlobalKnownHostsFile /tmp/known\n", mode=0o600):
        clean()
    assert left(cluster) == set()


def test_hung_host_costs_its_deadline_and_the_other_is_cleaned(cluster, clean, orphan):
    with cluster.frozen("node1", "sshd"):
        assert clean("7001", "--deadline", "4", status=1)["msg"].startswith("node1: ssh timed out after 4 s")
    assert left(cluster) == set()


def test_banner_and_noisy_start_up_file_do_not_matter(cluster, clean, orphan):
    with cluster.temporary("/home/root/.bashrc", "seq 50000; printf 'no newline'; seq 50000 >&2\n"):
        clean()
    assert left(cluster) == set()


@pytest.mark.parametrize(("python", "words"), [("/opt/none", "it has no Python"), ("/bin/true", "without a reply")])
def test_node_without_a_usable_python_is_named(cluster, clean, orphan, python, words):
    result = clean("7001", "--leftovers-only", "--python", python, status=1)
    assert result["hosts"]["failed"] == cluster.nodes
    assert words in result["msg"]


def test_job_is_not_deleted_while_a_fault_that_can_be_mended_hides_its_host(cluster):
    job = serial(cluster, "slurm")
    faults = {
        "HostName no-such-host": "resol|not known",
        "User nobody": "denied|uthentication",
        "GlobalKnownHostsFile /dev/null": "Host key|known_hosts",
    }
    for option, words in faults.items():
        with cluster.temporary(CONFIG, f"LogLevel QUIET\n{option}\n", mode=0o600):
            for transport in ("openssh", "paramiko"):
                done = cluster.run(["jobwarden", "cleanup", "--transport", transport, job], check=False)
                assert re.search(f"node1: .*({words}).*Nothing was changed", done.stderr)
    # Without sudo's leave, through Ansible's own plugins.
    inventory = cluster.write("/tmp/hosts", "[compute]\nnode1 ansible_user=bob ansible_become=true\n", mode=0o644)
    done = cluster.playbook("cleanup_job", "-i", inventory, job=job, check=False)
    assert re.search("node1: .*sudo.*Nothing was changed", done.stdout)
    assert cluster.queue("slurm") == {job: "R"}
