# SPDX-License-Identifier: GPL-3.0-or-later
"""What the scheduler runs as its epilog, and the change that hooks ours in or out."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from .. import hostlist, schedulers
from ..errors import JobwardenError
from ..hosts.head import Head
from ..node import commands
from . import files, pbs_hooks, slurm_conf
from .files import Step, Wanted

VERSION = 1
# On the node's own disk, wherever the tools are: a script that is missing takes the node out of service.
SCRIPT = "/etc/jobwarden/epilog"
RECORD = "/etc/jobwarden/epilog-chain.json"
# Marks a queue that had no epilog of its own, and so ran the global one, which follows.
INHERITED = "--inherited"
# The `epilog_hook` module's. Its action needs them too.
OPTIONS: dict[str, dict[str, Any]] = {
    "scheduler": {"type": "str", "default": "auto"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "chain": {"type": "str"},
    "ready": {"type": "list", "elements": "str"},
    "follow": {"type": "dict"},
}

_PROGRAMS = {"gridengine": "qconf", "slurm": "scontrol", "pbs": "pbs_rstat", "torque": "qchkpt"}


class Request(NamedTuple):
    scheduler: str
    present: bool = True
    chain: str | None = None  # the admin's word on which epilog ours is to call
    script: str = SCRIPT  # its path, less the scheduler's name: a node may serve two
    record: str = RECORD  # Slurm's Epilog takes no arguments, so the one that ours replaced is kept in this file


class Plan(NamedTuple):
    scheduler: str = ""  # empty if there is none that we have an epilog for
    script: str = ""
    present: bool = True  # as was asked
    instructions: Sequence[str] = ()  # the change, for a person; empty if none is needed
    obstacles: Sequence[str] = ()  # why only a person can make it
    commands: Sequence[Sequence[str]] = ()
    chain: str = ""  # the site's epilog, where Slurm no longer runs it itself
    conf: str = ""  # where slurm.conf is
    several: bool = False  # Slurm runs the epilog of every Epilog line, and not only the last
    timeout: int = 0  # after which Slurm drains the node
    notice: int = 0  # what a job gets between Slurm's TERM and its KILL


def plan(request: Request) -> Plan:
    """Ask the scheduler, and change nothing."""
    scheduler = _detect() if request.scheduler == "auto" else request.scheduler
    if scheduler not in _PROGRAMS:
        return Plan(present=request.present)
    request = request._replace(script=f"{request.script}-{scheduler}")
    found = {"slurm": _slurm, "gridengine": _gridengine, "pbs": _pbs, "torque": _torque}[scheduler](request)
    return found._replace(scheduler=scheduler, script=request.script, present=request.present)


def is_hooked(scheduler: str) -> bool | None:
    """Whether the scheduler runs our script, for any queue. None if we have no epilog for that scheduler."""
    if scheduler not in _PROGRAMS:
        return None
    return bool(plan(Request(scheduler, present=False, chain="")).instructions)


def hook(request: Request, ready: Sequence[str] | None, dry_run: bool) -> dict[str, Any]:
    """The `epilog_hook` module. The scheduler is changed only if `ready` is given, and has all of its hosts."""
    found = plan(request)
    steps = list(_remember_chain(found, request.record))
    if ready is not None and found.instructions:
        _require_safe(found, ready)
        steps += edit_conf(found)
        steps += [Step(f"run {shlex.join(argv)}", partial(_ask, *argv)) for argv in found.commands]
        steps += [] if dry_run else [Step("see the scheduler show the change", partial(_verify, request))]
        if found.scheduler == "slurm" and not found.present:
            steps += files.steps_for(Wanted(request.record, "absent"))
    return {**files.carry_out(steps, dry_run), "plan": found._asdict(), "advice": _advice(found, ready is not None)}


def follow(found: Plan) -> list[Step]:
    """The change to a node's own files."""
    return list(pbs_hooks.link_steps(found.script, found.present)) if found.scheduler == "torque" else edit_conf(found)


def edit_conf(found: Plan) -> list[Step]:
    """The change to this host's slurm.conf. A configless node has none."""
    if found.scheduler != "slurm":
        return []
    if found.present:
        return slurm_conf.steps(found.conf, lambda text: slurm_conf.hooked(text, found.script, _replaced(found)))
    return slurm_conf.steps(found.conf, lambda text: slurm_conf.unhooked(text, found.script, found.chain))


def _replaced(found: Plan) -> str | None:
    """The epilog whose line ours takes: None for the last, and empty if ours gets a line of its own."""
    return found.chain if found.several else None


def _advice(found: Plan, configured: bool) -> list[str]:
    if not found.present or configured:
        return []
    if not found.scheduler:
        which = "none of Slurm, Grid Engine, PBS Pro and Torque"
        return [f"There is no epilog: {which} is chosen, or on the PATH of {os.uname().nodename}."]
    if not found.instructions:
        return []
    if found.obstacles:
        return [f"The scheduler does not run {found.script} yet. {' '.join(found.obstacles)}"]
    return [
        f"The scheduler does not run {found.script} yet. Once every node has it, deploy with epilog_configure=true, "
        f"or do this: {'; '.join(found.instructions)}"
    ]


def _remember_chain(found: Plan, record: str) -> Iterator[Step]:
    if found.scheduler == "slurm" and found.present:
        yield from files.steps_for(Wanted(os.path.dirname(record), "directory", mode="0755"))
        text = json.dumps({"version": VERSION, "chain": found.chain}) + "\n"
        yield from files.steps_for(Wanted(record, content=text))
    elif found.scheduler == "slurm" and not found.instructions:
        yield from files.steps_for(Wanted(record, "absent"))


def _require_safe(found: Plan, ready: Sequence[str]) -> None:
    if found.obstacles:
        raise JobwardenError(f"The scheduler was not changed. {' '.join(found.obstacles)}")
    if missing := left_out(found.scheduler, ready):
        raise JobwardenError(
            f"The scheduler was not changed. Its hosts {hostlist.fold(missing)} failed or are not in this play. "
            "Include them, in one batch and with the strategy linear, or name those that are out of service in "
            "epilog_ignore_hosts."
        )


def _verify(request: Request) -> None:
    if left := plan(request).instructions:
        raise JobwardenError(f"it does not. Is its epilog set in an included file? {'; '.join(left)}")


def _detect() -> str:
    found = [name for name, program in _PROGRAMS.items() if shutil.which(program)]
    if len(found) > 1:
        raise JobwardenError(f"{os.uname().nodename} has {' and '.join(found)}. Choose with -e scheduler={found[0]}.")
    return "".join(found)


def left_out(scheduler: str, ready: Sequence[str]) -> list[str]:
    """The scheduler's hosts that `ready` has under none of their names and addresses."""

    def key(name: str) -> str:
        return name if re.fullmatch(r"[\d.]+", name) else hostlist.short(name)

    if scheduler == "slurm":
        listing = _ask("sinfo", "--all", "--noheader", "--Node", "--format=%N %n %o")
    elif scheduler == "gridengine":
        listing = _ask("qconf", "-sel", none="no execution host")
    else:
        nodes = schedulers.back_end(scheduler)(Head()).nodes()
        listing = "\n".join(f"{node.name} {node.hostname}" for node in nodes)
    known = set(map(key, ready))
    hosts = filter(None, map(str.split, listing.splitlines()))
    return sorted({names[0] for names in hosts if known.isdisjoint(map(key, names))})


def _slurm(request: Request) -> Plan:
    config = _ask("scontrol", "show", "config")
    epilogs = [path for path in re.findall(r"(?m)^Epilog(?:\[\d+\])? *= *(.*?) *$", config) if path != "(null)"]
    several = not re.search(r"(?m)^Epilog *=", config)  # from 24.05 they are shown as Epilog[0] and so on
    is_hooked = request.script in epilogs
    if request.chain is not None:
        chain = request.chain
    elif is_hooked:
        chain = _recorded_chain(request)
        chain = "" if chain in epilogs else chain  # it has been given a line of its own since
    else:
        chain = "" if several else "".join(epilogs[-1:])
    found = Plan(
        script=request.script,
        present=request.present,
        chain=chain,
        conf=_setting(config, "SLURM_CONF"),
        several=several,
        timeout=_seconds(config, "EpilogTimeout") or _seconds(config, "PrologEpilogTimeout"),
        notice=_seconds(config, "KillWait"),
    )
    if is_hooked == request.present:
        return found
    obstacles = _slurm_obstacles(found, "enable_configless" in _setting(config, "SlurmctldParameters").lower())
    instructions = [f"in {found.conf}, on every host that has it, {_slurm_edit(found)}", "scontrol reconfigure"]
    return found._replace(
        instructions=obstacles or instructions, obstacles=obstacles, commands=[["scontrol", "reconfigure"]]
    )


def _slurm_obstacles(found: Plan, configless: bool) -> list[str]:
    if found.present and configless and found.chain and not found.chain.startswith("/"):
        return [
            f"Slurm sends {found.chain} to configless nodes only while an Epilog line names it, so ours cannot take "
            f"that line. Call {found.script} from it, and set epilog_chain to ''."
        ]
    return []


def _slurm_edit(found: Plan) -> str:
    ours, theirs = f"Epilog={found.script}", f"Epilog={found.chain}"
    if not found.present:
        return f"change {ours} to {theirs}" if found.chain else f"remove {ours}"
    if not found.several:
        return f"make the last Epilog line {ours}"
    return f"change {theirs} to {ours}" if found.chain else f"add the line {ours} above any other Epilog line"


def _seconds(config: str, name: str) -> int:
    number = _setting(config, name).partition(" ")[0]
    return int(number) if number.isdecimal() else 0


def _recorded_chain(request: Request) -> str:
    try:
        with open(request.record, encoding="utf-8") as file:
            record = json.load(file)
        if record["version"] == VERSION:
            return str(record["chain"])
    except (OSError, ValueError, LookupError, TypeError):
        pass
    cause = f"Slurm runs {request.script}, and {request.record} does not say which epilog it replaced"
    raise JobwardenError(f"{cause}. Set epilog_chain to that one's path, or to '' if there was none.")


def _setting(text: str, name: str) -> str:
    match = re.search(rf"(?m)^{name}[ =]+(.*?) *$", text)
    return match[1] if match else ""


def _pbs(request: Request) -> Plan:
    """One hook on the server, which sends it to every node."""
    listed = _ask("qmgr", "-c", "list hook", none="No Active Hooks")
    ours = re.search(rf"(?m)^Hook {pbs_hooks.HOOK}\n(?: .*\n)*", listed)
    if not request.present:
        changes = [["qmgr", "-c", f"delete hook {pbs_hooks.HOOK}"]] if ours else []
    elif ours and "enabled = true" in ours[0] and "event = execjob_end" in ours[0]:
        changes = []
    else:
        changes = pbs_hooks.hook_commands(request.script, exists=bool(ours))
    return Plan(instructions=list(map(shlex.join, changes)), commands=changes, timeout=pbs_hooks.ALARM)


def _torque(request: Request) -> Plan:
    """Each node has its own epilogues, and the server knows nothing of them. A file on the head says that all do."""
    note = f"{request.script}.hooked"
    if os.path.exists(note) == request.present:
        return Plan(timeout=pbs_hooks.ALARM)
    command = ["install", "-D", "-m", "644", "/dev/null", note] if request.present else ["rm", note]
    edit = f"call {request.script} from" if request.present else f"take {request.script} out of"
    how = f" with the line {pbs_hooks.call_line(request.script)}" if request.present else ""
    instructions = [f"on every node, {edit} epilogue and epilogue.parallel in mom_priv{how}", shlex.join(command)]
    return Plan(instructions=instructions, commands=[command], timeout=pbs_hooks.ALARM)


def _gridengine(request: Request) -> Plan:
    """Ours goes on each queue: that outranks the other settings, and takes effect at once, in and out."""
    fallback = _setting(_ask("qconf", "-sconf"), "epilog")
    obstacles, changes = list(_hidden_epilogs(request, fallback)), []
    for place, value in _queue_epilogs():
        wanted = queue_epilog(value, fallback, request.script, request.present)
        if request.present and (other := re.match(r"\S+ (?:--inherited )?([^\s/]+@\S+)", wanted)):
            obstacles.append(f"{place} runs {other[1]} as another user, and ours must run as the job's owner.")
        elif wanted != value:
            changes.append(["qconf", "-mattr", "queue", "epilog", wanted, place])
    return Plan(instructions=obstacles or list(map(shlex.join, changes)), obstacles=obstacles, commands=changes)


def _queue_epilogs() -> Iterator[tuple[str, str]]:
    """Each queue, and each host or group for which it has an exception, with its epilog."""
    for queue in _ask("qconf", "-sql", none="no cqueue").split():
        default, *overrides = _setting(_ask("qconf", "-sq", queue), "epilog").split(",[")
        yield queue, default
        for override in overrides:
            host, _, value = override.removesuffix("]").partition("=")
            yield f"{queue}@{host}", value


def _hidden_epilogs(request: Request, fallback: str) -> Iterator[str]:
    """The obstacles in the configuration of the hosts and the cluster, which a queue's epilog outranks."""
    for host in _ask("qconf", "-sconfl", none="no config").split():
        own = _setting(_ask("qconf", "-sconf", host), "epilog")
        if request.script in own or (own and request.present and own.lower() != fallback.lower()):
            yield f"{host} has an epilog of its own, which a queue's would hide. Move it to the queues."
    if request.script in fallback:
        yield f"Take {request.script} out of the global epilog with qconf -mconf; it belongs on queues."


def queue_epilog(value: str, fallback: str, script: str, present: bool) -> str:
    """A queue's setting with our script in or out. What it chains is its arguments, so nothing else need remember."""
    first, _, rest = value.partition(" ")
    if first == script:
        value = "NONE" if rest.split()[:1] in ([], [INHERITED]) else rest
    if not present:
        return value
    if value.upper() != "NONE":
        return f"{script} {value}"
    return f"{script} {INHERITED}" + ("" if fallback.upper() in ("", "NONE") else f" {fallback}")


def _ask(*argv: str, none: str = "") -> str:
    """`none` is how the command complains of an empty list."""
    done = commands.run(commands.Command(argv, {"SGE_SINGLE_LINE": "1"}, ("SINFO_", "SLURM_CLUSTERS")), 60, {})
    if done.status and not (none and none in done.stderr):
        hint = " Does it need scheduler_environment?" if done.status == commands.NOT_STARTED else ""
        raise JobwardenError(f"{shlex.join(argv)} failed: {done.words}{hint}")
    return done.stdout
