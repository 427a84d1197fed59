"""doctor's rules, on PAM stacks as distributions write them and on fleets with hosts that do not answer."""

import json

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.doctor import checks, leaks, logins
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import HostError
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.fleet import Fleet
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.transports.base import Transport
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.transports.failures import classify
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.checkup import pam_rules

ADOPT = "account required pam_slurm_adopt.so\n"
SYSTEMD = "-session optional pam_systemd.so\n"
LOCAL = "account sufficient pam_localuser.so\n"
JUMP = "account [success={} default=ignore] pam_localuser.so\n"
DENY = "account requisite pam_deny.so\n"
NOT_ADOPTED = "does not join that job"
MOVED_OUT = "takes a login out"
SKIPPED = "whom pam_localuser accepts"
STACKS = {
    "adopts": ({"sshd": ADOPT}, []),
    "no file": ({}, [NOT_ADOPTED]),
    "commented out": ({"sshd": f"  #{ADOPT}"}, [NOT_ADOPTED]),
    "in another service's file": ({"sshd": "", "login": ADOPT, "sshd.rpmsave": ADOPT}, [NOT_ADOPTED]),
    "as typed": ({"sshd": "-Account\t[success=ok default=bad] \\\n /lib64/pam_slurm_adopt.so debug # x\r\n"}, []),
    "Debian's include": ({"sshd": "@include a\n@include s\n", "a": ADOPT, "s": SYSTEMD}, [MOVED_OUT]),
    "RHEL's include": ({"sshd": "account include p\nsession include p\n", "p": ADOPT + SYSTEMD}, [MOVED_OUT]),
    "included for another kind": ({"sshd": "auth substack p\n", "p": ADOPT + SYSTEMD}, [NOT_ADOPTED]),
    "only logins at the console have pam_systemd": ({"sshd": ADOPT, "login": SYSTEMD}, []),
    "pam_systemd_home is another module": ({"sshd": ADOPT + "session optional pam_systemd_home.so\n"}, []),
    "both changes at once": ({"sshd": SYSTEMD}, [NOT_ADOPTED, "would undo"]),
    "a sufficient rule first": ({"sshd": f"account include p\n{ADOPT}", "p": LOCAL}, [SKIPPED]),
    "a sufficient rule in a substack": ({"sshd": f"account substack p\n{ADOPT}", "p": LOCAL}, []),
    "a sufficient rule in the same substack": ({"sshd": "account substack p\n", "p": LOCAL + ADOPT}, [SKIPPED]),
    "a sufficient rule before it is installed": ({"sshd": LOCAL}, [NOT_ADOPTED, SKIPPED]),
    "a jump onto it": ({"sshd": JUMP.format(1) + DENY + ADOPT}, []),
    "a jump over it": ({"sshd": JUMP.format(2) + DENY + ADOPT + LOCAL}, [SKIPPED]),
    "a jump by default": ({"sshd": f"account [default=1] pam_localuser.so\n{ADOPT}{LOCAL}"}, [SKIPPED]),
    "a jump only on failure": ({"sshd": f"account [success=ok default=1] pam_localuser.so\n{ADOPT}{LOCAL}"}, []),
    "a jump counts only its kind": ({"sshd": JUMP.format(1) + "auth required pam_env.so\n" + ADOPT}, [SKIPPED]),
    "a jump out of an included file": ({"sshd": f"@include p\n{ADOPT}", "p": JUMP.format(2) + DENY}, [SKIPPED]),
    "a jump counts each included rule": ({"sshd": f"{JUMP.format(2)}account include p\n{ADOPT}", "p": DENY * 2}, []),
    "a jump counts a substack as one": (
        {"sshd": f"{JUMP.format(2)}account substack p\n{ADOPT}", "p": DENY * 2},
        [SKIPPED],
    ),
    "a jump for admins": ({"sshd": f"account [success=1] pam_succeed_if.so user ingroup wheel\n{ADOPT}{LOCAL}"}, []),
    "a jump over pam_systemd": (
        {"sshd": f"{ADOPT}session [success=1 default=ignore] pam_succeed_if.so uid > 0\n{SYSTEMD}"},
        ["unless pam_succeed_if"],
    ),
    "a sufficient rule last": ({"sshd": ADOPT + LOCAL}, []),
    "admins let in first": ({"sshd": f"account sufficient pam_access.so\n{ADOPT}"}, []),
    "a file that includes itself": ({"sshd": f"{ADOPT}@include sshd\n"}, []),
}


def described(directory, files, **changes):
    """A node's `logins`, as they come over the wire."""
    for name, text in files.items():
        (directory / name).write_text(text)
    rules = list(pam_rules("sshd", [str(directory / "missing"), str(directory)]))
    return json.loads(json.dumps({"uses_pam": True, "pam": rules, "has_logind": True, "removes_ipc": True, **changes}))


def assert_causes(advice, expected):
    causes = [each.cause for each in advice]
    assert len(causes) == len(expected) and all(words in cause for words, cause in zip(expected, causes)), causes


@pytest.mark.parametrize("name", STACKS)
def test_sshds_pam_stack_is_followed(tmp_path, name):
    files, expected = STACKS[name]
    assert_causes(logins.adoption(described(tmp_path, files)), expected)


def test_fix_names_the_file_that_holds_the_rule(tmp_path):
    (advice,) = logins.adoption(described(tmp_path, STACKS["RHEL's include"][0]))
    assert advice.fix == f"Comment out pam_systemd in {tmp_path}/p."


@pytest.mark.parametrize(
    ("stack", "changes", "adoption", "loses_memory"),
    [
        (ADOPT + SYSTEMD, {}, [MOVED_OUT], True),
        (ADOPT + SYSTEMD, {"removes_ipc": False}, [MOVED_OUT], False),
        (ADOPT + SYSTEMD, {"has_logind": False, "removes_ipc": False}, [], False),
        (ADOPT + SYSTEMD, {"uses_pam": False}, ["does not use PAM", MOVED_OUT], False),
        (ADOPT, {}, [], False),
    ],
)
def test_logind_matters_only_where_a_login_reaches_it(tmp_path, stack, changes, adoption, loses_memory):
    node = described(tmp_path, {"sshd": stack}, **changes)
    assert_causes(logins.adoption(node), adoption)
    assert bool(list(logins.shared_memory(node))) == loses_memory


@pytest.mark.parametrize(
    ("tracking", "flags", "expected"),
    [
        ("cgroup", "Alloc,Contain", []),
        ("cgroup", "RunInJob", []),
        ("cgroup", "X11", []),
        ("cgroup", "Alloc,Serial", ["no cgroup"]),
        ("linuxproc", "(null)", ["linuxproc loses", "no cgroup"]),
        ("pgid", "(null)", ["pgid loses", "no cgroup"]),
    ],
)
def test_slurms_settings(tmp_path, tracking, flags, expected):
    replies = {"node1": {"logins": described(tmp_path, {"sshd": ADOPT})}}
    assert_causes(leaks.slurm({"ProctrackType": f"proctrack/{tracking}", "PrologFlags": flags}, replies), expected)


def test_nodes_that_were_not_seen_are_not_called_free_of_leaks():
    assert_causes(leaks.slurm({"ProctrackType": "proctrack/cgroup", "PrologFlags": "Contain"}, {}), ["not known"])


FAULTS = {
    "dead": classify("host", 255, "No route to host"),
    "no key": classify("host", 255, "Permission denied (publickey)."),
    "no name": classify("host", 255, "Could not resolve hostname"),
    "old python": classify("host", 127, "/usr/bin/python3 is older than 3.9"),
    "closed": HostError("host", "logging in there could delete your job's shared memory"),
}


class Hosts(Transport):
    """Each host is named after its fault."""

    def call(self, host, request, deadline):
        if host in FAULTS:
            raise FAULTS[host]
        return {}


@pytest.mark.parametrize(
    ("hosts", "expected"),
    [
        (["up"], ["ok hosts"]),
        (["up", "dead"], ["warn hosts", "warn hosts"]),
        (["dead"], ["fail hosts", "fail hosts"]),
        (["up", "no key"], ["warn hosts", "fail hosts"]),
        (["up", "no name"], ["warn hosts", "fail hosts"]),
        (["up", "old python"], ["warn hosts", "fail python"]),
        (["closed"], ["warn hosts", "warn hosts"]),
        ([], ["fail hosts"]),
    ],
)
def test_only_a_fault_of_the_set_up_or_a_fleet_with_no_life_is_a_failure(hosts, expected):
    fleet = Fleet(Hosts())
    replies = fleet.ask({host: {} for host in hosts})
    assert [f"{check.status} {check.check}" for check in checks.reach(replies, fleet)] == expected
