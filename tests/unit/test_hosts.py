"""Telling a dead host from a wrong set-up, finding Python, and finding each host."""

import contextlib
import subprocess
import sys

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import HostError, SetupError, UnreachableError
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts import guest, router
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.fleet import Fleet
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.resolver import HostState, Node
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.transports import wire
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.transports.base import Transport
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.transports.failures import (
    LoginRefusedError,
    NoJobThereError,
    NotAdmittedError,
    UnknownNameError,
    classify,
)
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.transports.openssh import Client
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.transports.sessions import SessionTransport
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.commands import Command
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import Job, State

from tests.unit.scripted import scripted

CLOSED = "Connection closed by 10.0.0.1 port 22"
JUMP = "channel 0: open failed: connect failed: {}\nstdio forwarding failed\nConnection closed by UNKNOWN port 65535"
ADOPT = f"Access denied by pam_slurm_adopt: you have no active jobs on this node\n{CLOSED}"


@pytest.mark.parametrize(
    ("status", "words", "kind"),
    [
        (255, "ssh: connect to host n1 port 22: No route to host", UnreachableError),
        (255, "ssh: connect to host n1 port 22: Connection refused", UnreachableError),
        (255, "Connection timed out during banner exchange\nConnection to n1 port 22 timed out", UnreachableError),
        (255, f"kex_exchange_identification: Connection closed by remote host\n{CLOSED}", UnreachableError),
        (255, "Connection to n1 closed by remote host.", UnreachableError),
        (255, JUMP.format("No route to host"), UnreachableError),
        (255, f"System is booting up. Unprivileged users are not permitted to log in yet.\n{CLOSED}", UnreachableError),
        (255, "", UnreachableError),
        (None, "ssh failed: Error reading SSH protocol banner", UnreachableError),
        (255, "ssh: Could not resolve hostname n1: Temporary failure in name resolution", UnknownNameError),
        (255, JUMP.format("Name or service not known"), UnknownNameError),
        (None, "ssh failed: [Errno -2] Name or service not known", UnknownNameError),
        (255, "Idle sessions are timed out.\nroot@n1: Permission denied (publickey).", LoginRefusedError),
        (255, f"Your account has expired\n{CLOSED}", NotAdmittedError),
        (255, CLOSED, NotAdmittedError),
        (254, "Closed for maintenance", NotAdmittedError),
        (None, "ssh failed: Authentication failed.", LoginRefusedError),
        (255, ADOPT, NoJobThereError),
        (255, f"Access denied: user alice (uid=2001) has no active jobs on this node.\n{CLOSED}", NoJobThereError),
        (255, "Host key verification failed.", SetupError),
        (255, "Unable to negotiate with 10.0.0.1 port 22: no matching key exchange method found.", SetupError),
        (255, "Bad owner or permissions on /root/.ssh/config", SetupError),
        (None, "ssh failed: Server 'n1' not found in known_hosts", SetupError),
        (None, "Missing sudo password", SetupError),
        (1, "sudo: a password is required", SetupError),
        (1, "sudo: timed out reading password", SetupError),
        (1, "This account is currently not available.", SetupError),
        (127, "sh: /opt/python: not found", SetupError),
    ],
)
def test_only_a_dead_host_is_unreachable(status, words, kind):
    assert type(classify("n1", status, words)) is kind


def search_for_python(monkeypatch, *places):
    monkeypatch.setattr(wire, "PYTHONS", " ".join(map(str, places)))
    request = wire.program() + wire.encode({"operation": "users", "uids": [0]})
    return subprocess.run(["sh", "-c", wire.command("auto")], input=request, capture_output=True)


def test_search_passes_over_a_python_that_is_missing_or_old(monkeypatch, tmp_path):
    old = tmp_path / "python3"
    old.write_text(f'#!/bin/sh\nexec {sys.executable} -c "import sys; sys.version_info = (3, 6, 8); $4"\n')
    old.chmod(0o755)
    found = search_for_python(monkeypatch, tmp_path / "none", old, sys.executable)
    assert wire.decode("n1", found.stdout) == {"0": "root"}
    failed = search_for_python(monkeypatch, old)
    error = classify("n1", failed.returncode, failed.stderr.decode())
    assert isinstance(error, SetupError)
    assert "python3.11 on RHEL 8 or python311 on SLES 15" in str(error)


class Network(Transport):
    """A place answers with its own name, unless it has a complaint of ssh's."""

    def __init__(self, **complaints):
        self.complaints, self.calls = complaints, []

    def call(self, host, request, deadline):
        self.calls.append((host, deadline))
        if host in self.complaints:
            raise classify(host, 255, self.complaints[host])
        return host


def fleet_of(nodes, network=None, uid=0, **inventory):
    scheduler = scripted("slurm")
    scheduler.nodes = lambda: nodes
    scheduler.head.facts = scheduler.head.facts._replace(uid=uid, hostname="boss")
    fleet = Fleet(network or Network(), **inventory)
    fleet.use(scheduler)
    return fleet


def ask(fleet, *hosts):
    return fleet.ask({host: {} for host in hosts})


UNKNOWN, DEAD = "Could not resolve hostname", "No route to host"


@pytest.mark.parametrize(
    ("node", "complaints", "place"),
    [
        (Node("n1"), {}, "n1"),
        (Node("gpu1", "n1"), {}, "n1"),
        (Node("n1", "n1.site.org"), {}, "n1"),
        (Node("n1", "n1", "10.0.0.1"), {}, "n1"),
        (Node("n1", "n1", "10.0.0.1"), {"n1": UNKNOWN}, "10.0.0.1"),
        (Node("n1", "n1", "10.0.0.1"), {"n1": DEAD}, "10.0.0.1"),
        (Node("n1", "localhost"), {}, "boss"),
    ],
)
def test_node_is_reached_where_the_scheduler_says_and_again_by_the_same_route(node, complaints, place):
    network = Network(**complaints)
    fleet = fleet_of([node], network)
    assert ask(fleet, node.name) == {node.name: place}
    network.calls.clear()
    ask(fleet, node.name)
    assert network.calls == [(place, 30)]


@pytest.mark.parametrize(
    ("complaints", "kind"),
    [({"n1": UNKNOWN, "far": DEAD}, UnreachableError), ({"n1": UNKNOWN, "far": UNKNOWN}, UnknownNameError)],
)
def test_failure_has_the_schedulers_name_and_is_the_most_telling_one(complaints, kind):
    fleet = fleet_of([Node("gpu1", "n1", "far")], Network(**complaints))
    ask(fleet, "gpu1")
    assert (type(fleet.failures["gpu1"]), str(fleet.failures["gpu1"])[:5]) == (kind, "gpu1:")


NODES = [Node("gpu2", "n1"), Node("gpu1", "n1"), Node("n2.site.org", address="10.0.0.2"), Node("n3")]


def test_every_spelling_of_a_machine_is_one_host():
    fleet = fleet_of(NODES, address=lambda name: {"second": "10.0.0.2"}.get(name, name))
    assert fleet.everywhere() == ["gpu1", "n2.site.org", "n3"]
    assert fleet.machines(["gpu2", "n1", "N2", "gpu1", "login"]) == ["gpu1", "n2.site.org", "login"]
    assert fleet.select(["second", "gpu2", "n1", "10.0.0.9"]) == (["n2.site.org", "gpu1"], [], ["10.0.0.9"])


def test_machine_is_outside_the_limit_if_any_of_its_entries_is():
    entries = {"n1": ["n1"], "gpu2": ["fragile"], "10.0.0.2": ["second"]}
    within = {"n1", "10.0.0.2"}
    fleet = fleet_of(NODES, may_signal=within.__contains__, entries=lambda spelling: entries.get(spelling, []))
    assert fleet.select(None) == (["n2.site.org"], ["gpu1", "n3"], [])
    assert (fleet.host("n2").entry, ask(fleet, "n2.site.org")) == ("second", {"n2.site.org": "10.0.0.2"})


def test_off_is_skipped_and_down_is_tried_briefly_and_fails_only_when_required():
    nodes = [Node("n1", state=HostState.OFF), *(Node(n, state=HostState.DOWN, reason="fan") for n in ("n2", "n3"))]
    network = Network(n2=UNKNOWN)
    fleet = fleet_of(nodes, network)
    assert ask(fleet, "n1", "n2", "n3") == {"n3": "n3"}
    assert sorted(network.calls) == [("n2", router.BRIEF_DEADLINE), ("n3", router.BRIEF_DEADLINE)]
    covered = {key: hosts for key, hosts in fleet.coverage().items() if hosts}
    assert covered == {"asked": ["n3"], "reached": ["n3"], "down": ["n2"], "off": ["n1"]}
    assert fleet.notes() == ["n2: known to be down (fan), and not checked.", "n1: powered down, and skipped."]
    fleet.require(["n1", "n2"])
    network.complaints["n3"] = DEAD
    ask(fleet, "n3")
    assert (fleet.coverage()["unreachable"], fleet.coverage()["down"]) == (["n2", "n3"], [])


@pytest.mark.parametrize(("uid", "kind"), [(0, NoJobThereError), (2001, HostError)])
def test_having_no_job_on_a_host_is_a_fault_of_the_set_up_only_for_an_admin(uid, kind):
    fleet = fleet_of([Node("n1")], Network(n1=ADOPT), uid)
    ask(fleet, "n1")
    assert (type(fleet.failures["n1"]), fleet.was_refused) == (kind, True)


def test_nodes_are_asked_for_beside_the_first_command():
    engine = scripted("gridengine", {"qconf -sel": "n1\nn2\n", "qselect": "all.q@n2\n", "first": ""})
    fleet = Fleet(Network())
    fleet.use(engine)
    engine.ask(Command(["first"]))
    assert engine.head.asked == ["first", "qconf -sel", "qselect -qs u"]
    assert [fleet.host(name).state for name in fleet.everywhere()] == [HostState.UP, HostState.DOWN]
    assert len(engine.head.asked) == 3


@pytest.mark.parametrize(("setting", "seen"), [("yes", ["n2"]), ("no", ["n1", "n2"])])
def test_user_does_not_log_in_beside_her_job_if_logging_out_removes_shared_memory(setting, seen):
    engine = scripted("gridengine", {"qconf -sel": "n1\nn2\n", "loginctl": f"RemoveIPC={setting}\n"})
    engine.head.facts = engine.head.facts._replace(uid=2001)
    engine.jobs = lambda owner: [Job("7", "7", None, "x", owner, State.RUNNING, "r", hosts=("n1",))]
    fleet = Fleet(Network())
    fleet.use(engine)
    fleet.only_look()
    assert list(ask(fleet, "n1", "n2")) == seen


def test_users_cleanup_logs_in_beside_the_job_that_it_deletes_and_beside_no_other():
    engine = scripted("gridengine", {"qconf -sel": "n1\nn2\nn3\n", "loginctl": "RemoveIPC=yes\n"})
    engine.head.facts = engine.head.facts._replace(uid=2001)
    doomed = Job("7", "7", "run 7", "x", "alice", State.RUNNING, "r", hosts=("n1", "n2"))
    deleted = doomed._replace(run="run 6", state=State.ENDING, hosts=("n3",))
    engine.jobs = lambda owner: [doomed, deleted, doomed._replace(run="run 8", hosts=("n2",))]
    fleet = Fleet(Network())
    fleet.use(engine)
    fleet.spare_other_jobs({doomed.run})
    assert list(ask(fleet, "n1", "n2", "n3")) == ["n1", "n3"]


@pytest.mark.parametrize(
    ("has_ended", "remove_ipc", "logs_in"), [(True, "yes", True), (False, "no", True), (False, "yes", False)]
)
def test_users_cleanup_logs_in_where_her_other_job_cannot_be_entered_after_all(
    monkeypatch, has_ended, remove_ipc, logs_in
):
    engine = scripted("gridengine", {"qconf -sel": "n1\nn2\n", "loginctl": f"RemoveIPC={remove_ipc}\n"})
    engine.head.facts = engine.head.facts._replace(uid=2001)
    monkeypatch.setattr(guest, "is_this_host", lambda host: True)
    ways_in = {"n1": ["sh", "-c", "echo srun: error: job has expired >&2; exit 1"]}
    engine.access = lambda ending: guest.Access(dict(ways_in))
    fleet = Fleet(Network())
    fleet.use(engine)
    fleet.spare_other_jobs()
    if has_ended:
        ways_in.clear()
    assert set(ask(fleet, "n1", "n2")) == ({"n1", "n2"} if logs_in else {"n2"})
    # A fault of the set-up would keep her job from being deleted.
    assert [type(error) for error in fleet.failures.values()] == ([] if logs_in else [HostError])


def test_order_to_signal_that_failed_inside_a_job_is_not_sent_again_by_ssh(monkeypatch):
    engine = scripted("gridengine", {"qconf -sel": "n1\n", "loginctl": "RemoveIPC=no\n"})
    engine.head.facts = engine.head.facts._replace(uid=2001)
    monkeypatch.setattr(guest, "is_this_host", lambda host: True)
    engine.access = lambda ending: guest.Access({"n1": ["sh", "-c", "echo srun: task 0: Terminated >&2; exit 143"]})
    fleet = Fleet(Network())
    fleet.use(engine)
    fleet.spare_other_jobs()
    assert (fleet.ask({"n1": {"operation": "reap"}}), list(fleet.failures)) == ({}, ["n1"])


class OnThisMachine(SessionTransport):
    def open(self, host, end):
        return Client(host, ["sh", "-c", wire.command(sys.executable)])


@pytest.mark.parametrize(("same_python", "times_sent"), [(True, 0), (False, 1)])
def test_source_is_sent_only_to_a_host_with_another_python(monkeypatch, same_python, times_sent):
    sent, source = [], wire.source()
    monkeypatch.setattr(wire, "source", lambda: sent.append(source) or source)
    if not same_python:
        monkeypatch.setattr(wire.importlib.util, "MAGIC_NUMBER", b"else")
    with contextlib.closing(OnThisMachine()) as transport:
        for uid in (0, 123456):
            assert str(uid) in transport.converse("n1", {"operation": "users", "uids": [uid]}, 30)
    assert len(sent) == times_sent


def test_host_with_another_python_needs_no_second_message_if_the_source_came_along(monkeypatch):
    monkeypatch.setattr(wire.importlib.util, "MAGIC_NUMBER", b"else")
    request = wire.program(with_source=True) + wire.encode({"operation": "users", "uids": [0]})
    done = subprocess.run(["sh", "-c", wire.command(sys.executable)], input=request, capture_output=True)
    assert wire.decode("n1", done.stdout) == {"0": "root"}


@pytest.mark.parametrize(
    ("address", "expected"),
    [("n1", ("n1", "")), ("n1:22", ("n1", "22")), ("fd00::3", ("fd00::3", "")), ("[fd00::3]:22", ("fd00::3", "22"))],
)
def test_paramiko_tells_an_ipv6_address_from_a_port(address, expected):
    from ansible_collections.jobwarden.hpc.plugins.plugin_utils import paramiko_transport

    assert paramiko_transport._host_and_port(address) == expected
