"""Made-up process tables, put through the same interpretation and verdicts as real ones."""

from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.observation import Observation
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.plan import decide
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.rules import Rules, Target
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.runs import Run
from ansible_collections.jobwarden.hpc.plugins.module_utils.decide.snapshot import Site, Snapshot
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import details, proc, traits
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.marks.base import Supervision

ALICE, BOB = 2001, 2002
JOB = Run("slurm", "7")
OTHER = Run("slurm", "8")
STARTED = 1000
NOW = STARTED + 1000


def variables(run):
    return {"SLURM_JOB_ID": run.job, "SLURM_JOBID": run.job}


class Host:
    def __init__(self, name="node1"):
        self.name, self.last_pid, self.sessions = name, 0, {}
        self.address = f"10.0.0.{name.removeprefix('node')}"
        self.stats, self.details, self.supervisions, self.sockets, self.own = {}, {}, {}, {}, []
        self.add("init", parent=0, uid=0, born=0)

    def add(self, command, parent=1, uid=ALICE, env=None, born=STARTED + 5, tty=False, cgroup="", **more):
        """Return the new pid. `more` may have `name`, `sid`, `state`, `gids`, `forked`, `connection`."""
        pid = self.last_pid = self.last_pid + 1
        name = more.get("name", command.split()[0].rpartition("/")[2][:15])
        state, sid, forked = more.get("state", "S"), more.get("sid", pid), more.get("forked", False)
        self.stats[pid] = proc.Stat(pid, parent, sid, uid, int(born * 100), state, name, tty, 0, 0, forked, False, sid)
        environ = "".join(f"\0{key}={value}" for key, value in (env or {}).items()).encode()
        sockets = [f"socket:[{pid}]"] if "connection" in more else []
        if sockets:
            local, port, remote, remote_port = more["connection"].split()
            self.sockets[sockets[0]] = proc.Socket(local, int(port), remote, int(remote_port), False, uid)
        argv, gids = command.replace(" ", "\0"), (uid, *more.get("gids", ()))
        wanted, is_rank = details.wanted_variables(environ), b"RANK=" in environ
        self.details[pid] = details.Details(uid, gids, argv, wanted, cgroup, sockets, is_rank=is_rank)
        return pid

    def job(self, run=JOB, uid=ALICE, env=None, born=STARTED, **more):
        """Add a step daemon and its job script, and return the script's pid."""
        supervisor = self.add(f"slurmstepd: [{run.job}.batch]", uid=0, name="slurmstepd", born=born)
        self.supervisions[supervisor] = Supervision(run)
        return self.add("bash script", supervisor, uid, {**variables(run), **(env or {})}, born, **more)

    def snapshot(self):
        reading = traits.Reading(
            self.stats,
            self.details,
            self.supervisions,
            connections=self.sockets,
            hostname=self.name,
            addresses=[self.address],
            sessions=self.sessions,
        )
        processes = traits.interpret(reading, {"slurm": ["ours"]})
        return Snapshot(processes, self.own, hostname=self.name, boot_id="boot", uptime=NOW, site=Site([self.address]))


def case(**target):
    defaults = {"uid": ALICE, "deleted": True, "earliest": STARTED - 1, "restart": 0}
    return Rules({JOB: Target(JOB, "7", **{**defaults, **target})})


def observe(hosts, **earlier):
    return Observation({host.name: host.snapshot() for host in hosts}, **earlier)


def verdicts(plan):
    """Each finding's verdict and reason, by host and pid."""
    return {
        (host, each.process.pid): (each.verdict, each.why) for host in plan.findings for each in plan.findings[host]
    }


def judge(hosts, against=None, **earlier):
    return verdicts(decide(observe(hosts, **earlier), against or case()))


def members(hosts, *arguments, **options):
    return {place for place, (verdict, _) in judge(hosts, *arguments, **options).items() if verdict == "member"}
