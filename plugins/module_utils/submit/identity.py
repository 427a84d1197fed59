# SPDX-License-Identifier: GPL-3.0-or-later
"""Whose job it is. Root submits for a user by becoming that user, so every file and check is the user's own."""

from __future__ import annotations

import json
import os
import pwd
import sys
from collections.abc import Callable
from typing import Any

from ..errors import JobwardenError, UsageError

# A job inherits its submitter's variables, and root's may hold secrets. These find the scheduler or set the language.
_KEPT = ("SGE_", "SLURM_CONF", "PBS_", "LSF_", "LOADL_", "MOAB", "LC_")


def account(user: str | None) -> pwd.struct_passwd | None:
    """The account to become, or None to stay the caller."""
    caller = os.geteuid()
    if user is None:
        if caller == 0:
            raise UsageError(
                "the job would run as root. Say whose it is with the option user, or ask for root with user root."
            )
        return None
    try:
        found = pwd.getpwuid(int(user)) if user.isascii() and user.isdigit() else pwd.getpwnam(user)
    except (KeyError, ValueError, OverflowError):
        raise UsageError(f"there is no user {user!r} on {os.uname().nodename}") from None
    if caller not in (0, found.pw_uid):
        raise UsageError(f"only root can submit as {user}. Use sudo, or become in a playbook.")
    return None if caller == found.pw_uid else found


def run_as(user: pwd.struct_passwd, work: Callable[[], Any]) -> Any:
    """Do the work in a child process that is the user for good, and return its result, which must suit JSON."""
    # The user cannot read Ansible's copy of our code, so what the work may import late is imported now.
    from ..node import fork_chaser, survey  # noqa: F401
    from ..schedulers import attached
    from ..schedulers.slurm import details  # noqa: F401

    reader, writer = os.pipe()
    sys.stdout.flush()
    child = os.fork()
    if child == 0:
        try:
            with open(writer, "w") as pipe:
                json.dump(_answer(user, work), pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with attached.on_interrupt(lambda: None), open(reader) as pipe:  # the child gets it too, and answers
        text = pipe.read()
    os.waitpid(child, 0)
    if not text:
        raise JobwardenError(f"the process that submits as {user.pw_name} died; look in the queue before trying again")
    answer = json.loads(text)
    if "error" in answer:
        raise (UsageError if answer["usage"] else JobwardenError)(answer["error"])
    return answer["result"]


def _answer(user: pwd.struct_passwd, work: Callable[[], Any]) -> dict[str, Any]:
    try:
        os.initgroups(user.pw_name, user.pw_gid)
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
        for name in list(os.environ):
            if name not in ("PATH", "LANG", "TERM", "TZ") and not name.startswith(_KEPT):
                del os.environ[name]
        os.environ.update(HOME=user.pw_dir, USER=user.pw_name, LOGNAME=user.pw_name, SHELL=user.pw_shell)
        os.chdir("/")
        return {"result": work()}
    except Exception as error:  # the parent has to hear of any fault: nothing else leaves this process
        known = isinstance(error, JobwardenError)
        return {"error": str(error) if known else repr(error), "usage": isinstance(error, UsageError)}
