# SPDX-License-Identifier: GPL-3.0-or-later
"""What the scheduler runs as its epilog, and the change that hooks ours in or out. It changes nothing itself.

python3 -I -S - REQUEST < hooks.py
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

VERSION = 1
# Marks a queue that had no epilog of its own, and so ran the global one, which follows.
INHERITED = "--inherited"

_PROGRAMS = {"gridengine": "qconf", "slurm": "scontrol"}


class Refusal(Exception):
    pass


class Request(NamedTuple):
    scheduler: str
    present: bool
    script: str  # its path, less the scheduler's name: a node may serve two
    record: str  # Slurm's Epilog takes no arguments, so the one that ours replaced is kept in this file
    chain: str | None  # the admin's word on what that was
    hosts: Sequence[str]  # those that the role is running on, or is to ignore


class Plan(NamedTuple):
    scheduler: str = ""  # empty if there is none that we have an epilog for
    script: str = ""
    left_out: Sequence[str] = ()  # the scheduler's hosts that the request does not name
    advice: Sequence[str] = ()  # the change, for a person; empty if none is needed
    obstacles: Sequence[str] = ()  # why only a person can make it
    commands: Sequence[Sequence[str]] = ()
    chain: str = ""
    conf: str = ""  # where slurm.conf is
    line: str = ""  # its new Epilog line; empty for none
    timeout: int = 0  # after which Slurm drains the node
    notice: int = 0  # what a job gets between Slurm's TERM and its KILL


def plan(request: Request) -> Plan:
    scheduler = _detect() if request.scheduler == "auto" else request.scheduler
    if scheduler not in _PROGRAMS:
        return Plan()
    request = request._replace(script=f"{request.script}-{scheduler}")
    found = _slurm(request) if scheduler == "slurm" else _gridengine(request)
    return found._replace(scheduler=scheduler, script=request.script)


def _detect() -> str:
    found = [name for name, program in _PROGRAMS.items() if shutil.which(program)]
    if len(found) > 1:
        raise Refusal(f"{os.uname().nodename} has {' and '.join(found)}. Choose with -e scheduler={found[0]}.")
    return "".join(found)


def _left_out(listing: str, request: Request) -> list[str]:
    """Each line of the listing has one host's names."""

    def short(names: Sequence[str]) -> set[str]:
        return {name.lower().partition(".")[0] for name in names}

    covered = short(request.hosts)
    return sorted({names[0] for names in map(str.split, listing.splitlines()) if names and not short(names) & covered})


def _slurm(request: Request) -> Plan:
    config = _ask("scontrol", "show", "config")
    # Newer releases can have several, as Epilog[0] and so on. Ours takes the place of the last.
    epilogs = [path for path in re.findall(r"(?m)^Epilog(?:\[\d+\])? *= *(.*?) *$", config) if path != "(null)"]
    hooked = request.script in epilogs
    chain = request.chain
    if chain is None:
        chain = _recorded_chain(request) if hooked else "".join(epilogs[-1:])
    conf = _setting(config, "SLURM_CONF")
    wanted = request.script if request.present else chain
    line = wanted and f"Epilog={wanted}"
    edit = f"make the last Epilog line {line}" if line else f"remove the line Epilog={request.script}"
    pending = hooked != request.present
    return Plan(
        left_out=_left_out(_ask("sinfo", "--all", "--noheader", "--Node", "--format=%N %n"), request),
        advice=[f"In {conf}, on every host, {edit}", "scontrol reconfigure"] if pending else [],
        commands=[["scontrol", "reconfigure"]] if pending else [],
        chain=chain,
        conf=conf,
        line=line,
        timeout=_seconds(config, "EpilogTimeout") or _seconds(config, "PrologEpilogTimeout"),
        notice=_seconds(config, "KillWait"),
    )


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
    raise Refusal(f"{cause}. Set epilog_chain to that one's path, or to '' if there was none.")


def _setting(text: str, name: str) -> str:
    match = re.search(rf"(?m)^{name}[ =]+(.*?) *$", text)
    return match[1] if match else ""


def _gridengine(request: Request) -> Plan:
    """Ours goes on each queue: that outranks the other settings, and takes effect at once, in and out."""
    fallback = _setting(_ask("qconf", "-sconf"), "epilog")
    obstacles, commands = [], []
    for queue in _ask("qconf", "-sql", none="no cqueue").split():
        default, *overrides = _setting(_ask("qconf", "-sq", queue), "epilog").split(",[")
        places = [(f"{queue}@{host}", value) for host, _, value in (each[:-1].partition("=") for each in overrides)]
        for place, value in [(queue, default), *places]:
            wanted = queue_epilog(value, fallback, request.script, request.present)
            if request.present and (other := re.match(r"\S+ (?:--inherited )?([^\s/]+@\S+)", wanted)):
                obstacles.append(f"{place} runs {other[1]} as another user, and ours must run as the job's owner.")
            elif wanted != value:
                commands.append(["qconf", "-mattr", "queue", "epilog", wanted, place])
    for host in _ask("qconf", "-sconfl", none="no config").split():
        own = _setting(_ask("qconf", "-sconf", host), "epilog")
        if request.script in own or (own and request.present and own.lower() != fallback.lower()):
            obstacles.append(f"{host} has an epilog of its own, which a queue's would hide. Move it to the queues.")
    if request.script in fallback:
        obstacles.append(f"Take {request.script} out of the global epilog with qconf -mconf; it belongs on queues.")
    return Plan(
        left_out=_left_out(_ask("qconf", "-sel", none="no execution host"), request),
        advice=obstacles or list(map(shlex.join, commands)),
        obstacles=obstacles,
        commands=commands,
    )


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
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SINFO_", "SLURM_CLUSTERS"))}
    try:
        done = subprocess.run(argv, env={**env, "SGE_SINGLE_LINE": "1"}, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Refusal(f"{shlex.join(argv)} failed: {error}. Does it need scheduler_environment?") from None
    if done.returncode and not (none and none in done.stderr):
        raise Refusal(f"{shlex.join(argv)} failed: {' '.join((done.stderr or done.stdout).split())}")
    return done.stdout


def main(request: str) -> None:
    try:
        print(json.dumps(plan(Request(**json.loads(request)))._asdict()))
    except Refusal as error:
        print(json.dumps({"refusal": str(error)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
