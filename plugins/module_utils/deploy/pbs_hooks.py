# SPDX-License-Identifier: GPL-3.0-or-later
"""How PBS Pro and Torque come to run our epilog on every node of a job."""

from __future__ import annotations

import glob
import os
import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..errors import JobwardenError
from .files import Step

HOOK = "jobwarden"
# PBS abandons a hook after this many seconds, and Torque an epilogue after $prologalarm, which is as long by default.
ALARM = 300
_TORQUE_HOMES = ("/var/spool/torque", "/var/lib/torque", "/var/spool/pbs", "/var/spool/PBS")
# The first runs on a job's first node, and the second on its others.
_EPILOGUES = ("epilogue", "epilogue.parallel")


def hook_commands(script: str, exists: bool) -> list[list[str]]:
    """What makes PBS Pro's hook, or mends one that is half made.

    Its epilogue file would run on a job's first node only, and an execjob_epilogue hook would switch off the site's.
    """
    body = f'import pbs, subprocess; job = pbs.event().job; subprocess.call(["{script}", job.id, job.euser])'
    load = f"echo {shlex.quote(body)} | qmgr -c 'import hook {HOOK} application/x-python default -'"
    create = [] if exists else [["qmgr", "-c", f"create hook {HOOK}"]]
    return [
        *create,
        ["sh", "-c", load],
        ["qmgr", "-c", f"set hook {HOOK} event=execjob_end,alarm={ALARM},enabled=true"],
    ]


def call_line(script: str) -> str:
    """For a Torque site's own epilogue."""
    return f'[ ! -x {script} ] || {script} "$1" "$2"'


def link_steps(script: str, present: bool) -> Iterator[Step]:
    """Make this Torque node's epilogues links to our script, or remove such links. The site's own are never touched."""
    directory = _mom_directory()
    for path in (directory / name for name in _EPILOGUES):
        is_ours = path.is_symlink() and os.readlink(path) == script
        if is_ours and not present:
            yield Step(f"remove {path}", path.unlink)
        elif present and not os.path.lexists(path):
            yield Step(f"link {path} to {script}", partial(path.symlink_to, script))
        elif present and not is_ours and not (path.exists() and script.encode() in path.read_bytes()):
            raise JobwardenError(f"{path} is the site's own. Add this line to it, and run again: {call_line(script)}")


def _mom_directory() -> Path:
    """Its place is chosen when Torque is built, and a running pbs_mom works in it."""
    for name in glob.glob("/proc/[0-9]*/comm"):
        process = Path(name).parent
        try:
            is_mom = Path(name).read_bytes() == b"pbs_mom\n" and process.stat().st_uid == 0
            if is_mom and (directory := (process / "cwd").readlink()).name == "mom_priv":
                return directory
        except OSError:  # it has just ended
            continue
    for home in _TORQUE_HOMES:
        if (directory := Path(home, "mom_priv")).is_dir():
            return directory
    raise JobwardenError(f"no pbs_mom runs here, and there is no mom_priv in {', '.join(_TORQUE_HOMES)}")
