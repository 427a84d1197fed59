"""The test cluster, driven from Python. It reads /proc itself and uses none of the product's code."""

import contextlib
import importlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LAB = ROOT / "tests/lab/lab.sh"
UIDS = {"root": 0, "alice": 2001, "bob": 2002, "carol": 2003}
PATIENCE = int(os.environ.get("LAB_PATIENCE", 1))  # more in the emulated guest
RELEASES = ("current", "classic")
SCHEDULERS = ("gridengine", "slurm")
PF_EXITING = 4  # among the flags of a thread's `stat`


@dataclass(frozen=True, order=True)
class Process:
    host: str
    pid: int
    start: int
    command: str = field(compare=False)  # it is the same process after an exec
    group: int = field(default=0, compare=False)

    def __repr__(self):
        return f"{self.host}:{self.pid} {self.command[:60]}"


def wait_until(condition, what, seconds=60):
    """Return the condition's first true value."""
    end = time.monotonic() + seconds * PATIENCE
    while not (value := condition()):
        assert time.monotonic() < end, f"waited {seconds} s for {what}"
        time.sleep(0.05 * PATIENCE)
    return value


def _user_of(directory):
    """The effective uid of the process in a directory of /proc, or its real uid if it runs setuid root."""
    return directory.stat().st_uid or int(re.search(rb"(?m)^Uid:\t(\d+)", (directory / "status").read_bytes())[1])


def _command_of(directory):
    """The command line of the process in a directory of /proc, or None if the process is exiting or dead.

    A process loses its command line as it exits, well before it is a zombie, and no pattern could tell whose it was.
    One whose main thread has exited has none either, and shows as a zombie while its other threads run.
    """
    if command := (directory / "cmdline").read_text(errors="replace"):
        return command.replace("\0", " ").strip()
    for thread in (directory / "task").iterdir():
        with contextlib.suppress(OSError):
            if command := (thread / "cmdline").read_text(errors="replace"):
                return command.replace("\0", " ").strip()
            if not int(_stat_of(thread)[6]) & PF_EXITING:
                return ""  # it is in the middle of an exec
    return None


def _stat_of(directory):
    """The fields of a `stat` file, from the state on."""
    if fields := (directory / "stat").read_bytes().rpartition(b") ")[2].split():
        return fields
    raise ProcessLookupError(directory)


def _is_user_manager(directory):
    return re.search(r"/user@\d+\.service/(init\.scope|.*/dbus\.(service|socket))$", (directory / "cgroup").read_text())


def _driver(scheduler):
    """The module of drivers/ that knows a scheduler's own commands."""
    return importlib.import_module(f"{__package__}.drivers.{scheduler}")


class Cluster:
    """A context manager. `settings` are lab.sh's variables without LAB_, in lower case.

    `release="current"` gives Debian 13 with systemd and PAM. `binds` are directories of this machine to show on every
    host, and `path` directories to put on every host's PATH.
    """

    def __init__(self, nodes=4, binds=(), path=(), **settings):
        self.nodes = [f"node{number}" for number in range(1, nodes + 1)]
        self.release = settings.get("release", "classic")
        parts = settings["schedulers"].split() if "schedulers" in settings else SCHEDULERS
        self.schedulers = [name for name in parts if (ROOT / f"tests/lab/drivers/{name}.py").exists()]
        self.state = Path(tempfile.mkdtemp(prefix="jobwarden-lab-"))
        shown = {ROOT, Path(sys.prefix), Path(sys.base_prefix), *map(Path, binds)}
        shown = {each for each in shown if each != Path("/usr")}
        shown = {each for each in shown if not any(each != other and each.is_relative_to(other) for other in shown)}
        if self.release == "classic":  # which has this machine's /usr already
            shown = {each for each in shown if not each.is_relative_to("/usr")}
        self.env = {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "LAB_STATE": str(self.state),
            "LAB_BINDS": ":".join(map(str, shown)),
            "LAB_PATH": ":".join([f"{sys.prefix}/bin", *map(str, path)]),
            **{name: os.environ[name] for name in ["LAB_IMAGES", "LAB_PATIENCE"] if name in os.environ},
            **{f"LAB_{name.upper()}": value for name, value in settings.items()},
        }
        self.spawned = []
        self.planted_at = 0.0  # when a user was last given variables of a test's choosing, such as a job's

    def __enter__(self):
        subprocess.run([LAB, "up", str(len(self.nodes))], env=self.env, check=True, stdout=subprocess.DEVNULL)
        self.cgroups = (self.state / "cgroups").read_text().split()
        status = subprocess.check_output([LAB, "status"], env=self.env, text=True)
        self.inits = {host: int(pid) for host, pid in map(str.split, status.splitlines())}
        self.path = (self.state / "path").read_text().strip()
        return self

    def __exit__(self, *_):
        subprocess.run([LAB, "down"], env=self.env, check=True)
        for child in self.spawned:
            child.kill()
            child.wait()
        shutil.rmtree(self.state)

    # Commands

    def argv(self, command, host="head", user="root", env=None):
        """What runs a command, given as a list or as a line of bash, on a host. It is what `lab.sh exec` does."""
        command = ["bash", "-c", command] if isinstance(command, str) else list(map(str, command))
        variables = {"PATH": self.path, "HOME": f"/home/{user}", "USER": user, "LOGNAME": user, "LANG": "C.UTF-8"}
        joins = "".join(f"echo 0 >{cgroup.format(host=host)}/cgroup.procs && " for cgroup in self.cgroups)
        return [
            *(("sh", "-c", joins + 'exec "$@"', "sh") if joins else ()),
            *("nsenter", "-t", str(self.inits[host]), "-p", "-m", "-u", "-n", "-i", "-C"),
            *("setpriv", "--reuid", user, "--regid", user, "--init-groups"),
            # A shell's background jobs ignore SIGINT, and pass that on.
            *("env", "--default-signal", "-i", "-C", f"/home/{user}"),
            *(f"{name}={value}" for name, value in {**variables, "SHELL": "/bin/bash", **(env or {})}.items()),
            *command,
        ]

    def run(self, command, host="head", user="root", env=None, check=True, stdin="", timeout=180):
        done = subprocess.run(
            self.argv(command, host, user, env),
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=timeout * PATIENCE,
        )
        if env and user != "root":
            self.planted_at = time.time()
        assert not check or done.returncode == 0, f"{command}: exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def spawn(self, command, host="head", user="root", env=None, **streams):
        """Start a command and do not wait for it."""
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **streams}
        child = subprocess.Popen(self.argv(command, host, user, env), env=self.env, **streams)
        self.spawned.append(child)
        return child

    def jobwarden(self, *arguments, status=0, **where):
        """Run the command with --json and return its result."""
        done = self.run(["jobwarden", arguments[0], "--json", *arguments[1:]], check=False, **where)
        assert done.returncode == status, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return json.loads(done.stdout)

    def playbook(self, name, *options, check=True, user="root", env=None, **variables):
        """Run one of the checkout's playbooks, or the one at a full path, on the head."""
        path = name if name.startswith("/") else ROOT / "playbooks" / f"{name}.yml"
        extra = ["-e", json.dumps(variables)] if variables else []
        collections = {"ANSIBLE_COLLECTIONS_PATH": f"{ROOT}/playbooks/collections"} if name.startswith("/") else {}
        env = {**collections, **(env or {})}
        return self.run(["ansible-playbook", path, *extra, *options], check=check, user=user, env=env)

    # Files

    def file(self, path, host="head"):
        """This machine's way to a path on a host."""
        return Path(f"/proc/{self.inits[host]}/root{path}")

    def write(self, path, text, host="head", mode=0o755, user="root"):
        file = self.file(path, host)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(mode)
        os.chown(file, UIDS[user], UIDS[user])
        return path

    @contextlib.contextmanager
    def temporary(self, path, text, **how):
        """A file that is there for a while, such as a stand-in for a command in /srv/bin."""
        try:
            yield self.write(path, text, **how)
        finally:
            self.file(path, how.get("host", "head")).unlink()

    # Processes

    def processes(self, user="alice", matching="", hosts=None, managers=False):
        """A user's live processes whose command line matches a pattern.

        Her `systemd --user`, its `(sd-pam)` and its bus come and go with her logins. Only `managers` includes them.
        """
        found = set()
        for host in hosts or self.nodes:
            for directory in self.file("/proc", host).glob("[0-9]*"):
                with contextlib.suppress(OSError):
                    if _user_of(directory) == UIDS[user] and (managers or not _is_user_manager(directory)):
                        stat, command = _stat_of(directory), _command_of(directory)
                        if command is not None and re.search(matching, command):
                            found.add(Process(host, int(directory.name), int(stat[19]), command, int(stat[2])))
        return found

    def signal(self, processes, number):
        """Signal processes by their pid inside their own host."""
        for host in {process.host for process in processes}:
            pids = [process.pid for process in processes if process.host == host]
            self.run(["kill", f"-{int(number)}", *pids], host=host, check=False)

    # Jobs

    def submit(self, scheduler, script, *options, nodes=1, user="alice", pe="loose"):
        """Submit lines of bash and return the job's id. Its output goes to the file that `output` reads."""
        # Schedulers count in whole seconds, so a job of the same second could have started what was planted.
        time.sleep(max(0, int(self.planted_at + 1) + 1 - time.time()))
        command = _driver(scheduler).submit_command(options, nodes, pe)
        return re.search(r"\d+", self.run(command, user=user, stdin=f"#!/bin/bash\n{script}\n").stdout)[0]

    def output(self, scheduler, job, user="alice"):
        file = self.state / f"home/{user}/{scheduler}.{job}.out"
        return file.read_text(errors="replace") if file.exists() else ""

    def wait_for_output(self, scheduler, job, word="ready", times=1, user="alice"):
        try:
            wait_until(lambda: self.output(scheduler, job, user).count(word) >= times, f"{word!r} from job {job}")
        except AssertionError as error:
            raise AssertionError(f"{error}; it said:\n{self.output(scheduler, job, user)}") from None

    def start_mpi(self, scheduler, recipe, *options, nodes=4, user="alice", pe="loose", ranks_per_host=1, before=""):
        """Run a recipe of job.sh and return the job's id once every rank is up."""
        script = f"{before}\nRANKS_PER_HOST={ranks_per_host} exec /srv/bin/job.sh {recipe}"
        job = self.submit(scheduler, script, *options, nodes=nodes, user=user, pe=pe)
        self.wait_for_output(scheduler, job, times=nodes * ranks_per_host, user=user)
        return job

    def start_workload(self, scheduler, name, *options, user="alice"):
        """Run one of workloads.sh on two nodes and return the job's id once it has left something behind."""
        job = self.submit(scheduler, f"exec /srv/bin/workloads.sh {name}", *options, nodes=2, user=user)
        self.wait_for_output(scheduler, job, user=user)
        return job

    def queue(self, scheduler):
        """The state of each listed job or task, by its id as `qdel` or `scancel` takes it."""
        return _driver(scheduler).queue(self)

    def delete(self, scheduler, *jobs):
        """A plain delete, and the wait for the jobs to leave the queue."""
        self.run([_driver(scheduler).DELETE, *jobs])
        wait_until(lambda: not self.queue(scheduler).keys() & set(jobs), f"{jobs} to leave the queue")

    def reset(self):
        """Empty the queues and end every ordinary user's process, so that the next test starts clean."""
        self.run("; ".join(_driver(scheduler).DELETE_ALL for scheduler in self.schedulers), check=False)

        def nothing_is_left():
            left = {p for user in UIDS if user != "root" for p in self.processes(user, hosts=["head", *self.nodes])}
            left |= self.processes("root", "^odd-setuid")
            self._kill_groups_of_orphans(left)
            self.signal(left, signal.SIGKILL)
            return not left and not ("slurm" in self.schedulers and self.queue("slurm"))

        wait_until(nothing_is_left, "the cluster to empty")

    def _kill_groups_of_orphans(self, processes):
        """A process that keeps handing over to a child is gone before a signal to its pid, but not one to its group."""
        for process in processes:
            if process.group > 1 and re.match(r"/srv/bin/(rank\S* forker|hopper)", process.command):
                self.run(["kill", "-9", "--", f"-{process.group}"], host=process.host, check=False)

    @contextlib.contextmanager
    def slurm_setting(self, line):
        """Replace or add a line of slurm.conf on every host for a while."""
        original = self.file("/etc/slurm/slurm.conf").read_text()
        # Configless nodes have none, and are sent the head's.
        hosts = [host for host in ["head", *self.nodes] if self.file("/etc/slurm/slurm.conf", host).exists()]

        def install(text):
            for host in hosts:
                # slurmd may be rereading it after the last change, and exits if it finds it empty.
                draft = self.file(self.write("/etc/slurm/draft", text, host, mode=0o644), host)
                draft.replace(draft.with_name("slurm.conf"))
            self.run(["scontrol", "reconfigure"])

        install(re.sub(rf"(?m)^{line.partition('=')[0]}=.*\n", "", original) + line + "\n")
        try:
            yield
        finally:
            install(original)

    @contextlib.contextmanager
    def epilog_hangs(self, host):
        """Keep each Slurm job that ends in CG, on one host, for a while."""
        self.write("/srv/bin/hang", "#!/bin/sh\nwhile [ -e /tmp/hang ]; do /bin/sleep 0.1; done\n")
        with self.slurm_setting("Epilog=/srv/bin/hang"), self.temporary("/tmp/hang", "", host=host):
            yield

    @contextlib.contextmanager
    def cut_off(self, host):
        """Pull a host's cable."""
        port = f"v{10 + ['head', *self.nodes].index(host)}"
        link = ["nsenter", "-t", str(self.inits["switch"]), "-n", "ip", "link", "set", port]
        subprocess.run([*link, "nomaster"], check=True, env=self.env)
        try:
            yield
        finally:
            subprocess.run([*link, "master", "br0"], check=True, env=self.env)
            for other in ["head", *self.nodes]:
                self.run(["ip", "neigh", "flush", "all"], host=other)

    @contextlib.contextmanager
    def nfs_is_dead(self):
        """Silence the server of the part `nfs` for a while."""
        self.run("ip address del 10.77.0.254/32 dev eth0")
        try:
            yield
        finally:
            self.run("ip address add 10.77.0.254/32 dev eth0")

    @contextlib.contextmanager
    def frozen(self, host, matching, user="root"):
        """Stop a daemon for a while, as if it hung."""
        daemons = [
            Process(host, int(pid), 0, "")
            for pid in self.run(["pgrep", "-x", "-U", user, matching], host=host).stdout.split()
        ]
        self.signal(daemons, signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal(daemons, signal.SIGCONT)
