"""A made-up cluster for the real cleanup, sweep, epilog and reaper. Signals never reach the kernel."""

import json
import signal
import threading
import time
from types import SimpleNamespace

from ansible_collections.jobwarden.hpc.plugins.module_utils.decide import codec
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.snapshot import HostSettings, Site
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import (
    HostError,
    JobwardenError,
    SchedulerError,
    UnreachableError,
)
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.fleet import Fleet
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.head import Head
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.transports.base import Transport
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.brakes import Brakes
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.cleanup import workflow as cleanup
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.cleanup.options import CleanupOptions
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.sweep import workflow as sweep
from ansible_collections.jobwarden.hpc.plugins.module_utils.leftovers.sweep.options import SweepOptions
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import handler, reaper, settings, storage
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import Deletion, Job, Scheduler, State
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.slurm import Slurm

from tests.unit.tables import ALICE, BOB, JOB, NOW, STARTED, Host

USERS = {"root": 0, "alice": ALICE, "bob": BOB}
HEAD_ADDRESS = "10.0.0.254"
SLURMD = "0::/system.slice/slurmd.service\n"


def row(run=JOB, state=State.RUNNING, hosts=("node1", "node2"), owner="alice", started=STARTED, **more):
    """A row of the listing or the accounts."""
    times = {"submitted": started, "started": started}
    fields = {"id": run.job, "number": run.job, "uid": USERS[owner], **times, **more}
    return Job(run=run, name="solver", owner=owner, state=state, native_state=state.name, hosts=hosts, **fields)


def ended(run=JOB, at=STARTED + 100, **more):
    return row(run, State.ENDED, ended=at, **more)


class Node(Host):
    """A process table that signals act on."""

    def __init__(self, name):
        super().__init__(name)
        self.deaf, self.immortal, self.forbidden, self.signals, self.connections = set(), set(), set(), [], []
        self.traits = {"settings": HostSettings()}  # more fields of its snapshots
        self.after_survey = lambda: None

    def ssh_session(self, source, command="worker", born=STARTED + 5, env=None, since=None, **more):
        """Add what an ssh from an address left in its logind session."""
        cgroup = f"0::/user.slice/user-{ALICE}.slice/session-{self.last_pid}.scope\n"
        self.sessions[cgroup] = more.get("uid", ALICE), source, int(100 * (since or born))
        return self.add(command, env=env, born=born, cgroup=cgroup, **more)

    def lone_supervisor(self, state="S"):
        """Add a step daemon of job 7 that has no child left."""
        script = self.job()
        pid = self.stats[script].ppid
        self.remove(script)
        self.stats[pid] = self.stats[pid]._replace(state=state)

    def remove(self, pid):
        del self.stats[pid], self.details[pid]
        self.supervisions.pop(pid, None)
        self.stats.update({child: stat._replace(ppid=1) for child, stat in self.stats.items() if stat.ppid == pid})

    def send(self, pid, start, *numbers):
        if self.start_time(pid) != start:
            return False
        if pid in self.forbidden:
            raise PermissionError
        self.signals.append((pid, numbers[0]))
        if pid not in self.immortal and (numbers[0] == signal.SIGKILL or pid not in self.deaf):
            self.remove(pid)
        return True

    def start_time(self, pid):
        return self.stats[pid].start if pid in self.stats else None

    def survey(self, *_, with_ports=False, **__):
        snapshot = self.snapshot()._replace(**self.traits)
        if with_ports:
            snapshot = snapshot._replace(site=Site([self.address], {}, []))
        stuck = [
            each._replace(stuck=True, wait_channel="nfs_wait") if each.state == "D" else each
            for each in snapshot.processes
        ]
        return snapshot._replace(processes=stuck)


class Simulated(Scheduler):
    name = "slurm"
    proven = shows_deletion = True
    parse_id = Slurm.parse_id

    def __init__(self, head, cluster):
        super().__init__(head)
        self.cluster = cluster

    def cluster_names(self):
        return ["ours"]

    def hosts(self):
        return list(self.cluster.nodes)

    def jobs(self, selectors=None, owner=None):
        numbers = {selector.number for selector in selectors or ()}
        rows = [job for job in self.cluster.rows if owner in (None, job.owner)]
        return [job for job in rows if selectors is None or {job.number, job.run.job} & numbers]

    def past_runs(self, since, until, owner=None, numbers=()):
        self.cluster.asked_accounts += 1
        if self.cluster.accounts is None:
            raise SchedulerError("no accounts are kept")
        return [job for job in self.cluster.accounts if not numbers or job.number in numbers]

    def delete(self, selectors, force=False):
        self.cluster.deletes.append(([selector.id for selector in selectors], force))
        refused = [each for each in selectors if each.id in self.cluster.refuses and not force]
        taken = [each for each in selectors if each not in refused]
        self.cluster.rows = [job for job in self.cluster.rows if not any(each.covers(job) for each in taken)]
        self.cluster.after_delete()
        if refused:
            raise SchedulerError("job cancel in progress")
        return Deletion("")

    def notice(self, jobs):
        return 30

    def drain(self, hosts, reason):
        self.cluster.drained += hosts


class Cluster(Transport):
    """The head and its nodes. The head's files are real, in a directory of the test's."""

    def __init__(self, monkeypatch, directory, nodes=2):
        self.nodes = {f"node{number}": Node(f"node{number}") for number in range(1, nodes + 1)}
        self.rows, self.accounts, self.asked_accounts = [], None, 0
        self.deletes, self.refuses, self.drained, self.log, self.calls = [], set(), [], [], []
        self.settings, self.paused, self.failing = dict(settings.DEFAULTS), False, {}
        self.after_delete = lambda: None
        self._lock, self._node = threading.Lock(), None
        monkeypatch.setattr(storage, "_base", lambda _: str(directory))
        monkeypatch.setattr(storage, "USER_DIRECTORIES", f"{directory}/users-")
        monkeypatch.setattr(Head, "now", lambda _: NOW)
        self._stand_in_for_the_kernel(monkeypatch)

    def __getitem__(self, number):
        return self.nodes[f"node{number}"]

    def _stand_in_for_the_kernel(self, monkeypatch):
        clock = [0]

        def wait(processes, seconds):
            gone = all(self._node.start_time(pid) != start for pid, start in processes)
            clock[0] += 0 if gone else seconds
            return gone

        def send_to_group(group, number):
            members = [stat for stat in self._node.stats.values() if stat.group == group]
            self._node.signals += [(stat.pid, number) for stat in members if number]
            return bool(members)

        self._wait = wait
        signals = SimpleNamespace(
            send=lambda *arguments: self._node.send(*arguments), wait=wait, send_to_group=send_to_group
        )
        kernel = SimpleNamespace(
            boot_id=lambda: "boot", uptime=lambda: NOW, start_time=lambda pid: self._node.start_time(pid)
        )
        monkeypatch.setattr(reaper, "signals", signals)
        monkeypatch.setattr(reaper, "proc", kernel)
        monkeypatch.setattr(reaper, "time", SimpleNamespace(monotonic=lambda: clock[0]))
        monkeypatch.setattr(reaper, "survey", lambda *arguments, **options: self._node.survey(*arguments, **options))
        monkeypatch.setattr(reaper._Reaper, "_log", lambda *_: None)
        monkeypatch.setattr(time, "sleep", lambda _: None)

    def call(self, host, request, deadline):
        arguments = json.loads(json.dumps(request))
        operation = arguments.pop("operation")
        with self._lock:
            self.calls.append((host, operation))
            if error := self.failing.get((host, operation)) or self.failing.get(host):
                raise error
            try:
                reply = (
                    self._on_node(self.nodes[host], operation, arguments)
                    if host in self.nodes
                    else self._on_head(operation, arguments)
                )
            except JobwardenError as error:
                raise HostError(host, str(error)) from None
        return json.loads(json.dumps(reply))

    def _on_node(self, node, operation, arguments):
        self._node = node
        if operation == "survey":
            reply = node.survey(**arguments).encode()
            node.after_survey()
            return reply
        if operation == "connections":
            return codec.encode([each for each in node.connections if each.pid in arguments["pids"]])
        if operation == "wait_for_exit":
            return self._wait(**arguments)
        return self._on_head(operation, arguments)

    def _on_head(self, operation, arguments):
        names = {uid: name for name, uid in USERS.items()}
        answers = {
            "facts": lambda **_: ["head", 0, "root", NOW, "/root", {}, self.settings],
            "uids": lambda users: {name: USERS.get(name) for name in users},
            "users": lambda uids: {uid: names.get(uid, str(uid)) for uid in uids},
            "groups": lambda groups: {name: (4000, [BOB]) if name == "staff" else None for name in groups},
            "people": lambda uids: [uid for uid in uids if uid == 62000],
            "addresses": lambda names: {name: [name] for name in names},
            "own_addresses": lambda: [HEAD_ADDRESS],
            "host_names": lambda addresses: {
                each: [name for name, node in self.nodes.items() if node.address == each] for each in addresses
            },
            "audit": lambda log, entries: self.log.extend(entries),
            "paused": lambda: self.paused,
        }
        if operation in answers:
            return answers[operation](**arguments)
        reply = handler.handle({"operation": operation, **arguments})
        if operation == "recall":  # as root would have stored them
            return [(path, 0, True, text) for path, _, _, text in reply]
        return reply

    def cut_off(self, host):
        self.failing[host] = UnreachableError(host, "ssh timed out")

    def scheduler(self):
        return Simulated(Head(self, "head"), self)

    def clean(self, *jobs, confirm=None, may_signal=lambda host: True, **options):
        fleet = Fleet(self, may_signal=may_signal)
        return cleanup.clean(CleanupOptions(jobs or None, **options), self.scheduler(), fleet, confirm)

    def sweep(self, brakes=None, via="command", **options):
        """`brakes` are those of all hosts, or a dictionary of each host's."""
        by_host = brakes if isinstance(brakes, dict) else dict.fromkeys(self.nodes, brakes or Brakes())
        scheduler = self.scheduler()
        scheduler.head.log_fields["via"] = via
        return sweep.sweep(SweepOptions(by_host.__getitem__, **options), scheduler, Fleet(self))

    def signalled(self):
        return {(name, pid) for name, node in self.nodes.items() for pid, _ in node.signals}


def why(result, host, pid):
    """A process's result and reason, or None if it is not in the result."""
    return next(
        ((row["result"], row["why"]) for row in result["processes"] if (row["host"], row["pid"]) == (host, pid)), None
    )
