# SPDX-License-Identifier: GPL-3.0-or-later
"""Why a host gave no reply: it is dead, or something is set up wrongly.

The difference decides whether a cleanup deletes its job. A dead host has no evidence to lose, so the job is deleted.
A live host that we failed to enter still has its evidence, so nothing is deleted until the fault is mended. Only the
signs of a dead host are listed, and every other failure counts as a fault of the set-up.
"""

from __future__ import annotations

import re

from ...errors import HostError, SetupError, UnreachableError

SSH_FAILED = 255
NO_LOGIN = 254  # sshd's own answer to /etc/nologin
NO_PYTHON = 127
INSTALL_PYTHON = "install the package python3.11 on RHEL 8 or python311 on SLES 15, or set `python` to where one is"

NO_JOB = re.compile(r"Access denied.*(?:pam_slurm_adopt|has no active jobs).*")
_UNKNOWN_NAME = re.compile(
    r"Could not resolve hostname|Name or service not known|failure in name resolution|No address associated"
)
_REFUSED = re.compile(r"Permission denied|[Aa]uthentication fail|No authentication methods")
_DEAD = re.compile(
    r"timed out|\bTimeout\b|No route to host|Network is unreachable|Host is down|Connection refused|Connect failed"
    r"|Connection reset|Broken pipe|closed by remote host|Error reading SSH protocol banner|No existing session"
    r"|System is (?:booting up|going down)"
)
# What ssh says last, whatever the cause. Alone, it is a live sshd that hung up on us, as it does when PAM refuses.
_HUNG_UP = re.compile(r"(?:Connection closed by|Disconnected from) \S+ port \d+")
_LINES_READ = 4  # earlier lines are the site's banner, which may say anything


class UnknownNameError(SetupError):
    """The host's name does not resolve."""


class LoginRefusedError(SetupError):
    """sshd would not let us in. OpenSSH 9.8 and later hold that against the address that we came from."""


class NotAdmittedError(LoginRefusedError):
    """Our key is good, but the site's rules keep us out: PAM, or /etc/nologin."""


class NoJobThereError(NotAdmittedError):
    """Slurm's PAM module admits only users who have a job on the host."""


def classify(host: str, status: int | None, words: str) -> HostError:
    """The error for a call that ended without a reply.

    `status` is the exit status of ssh or of the remote command, or None if the connection gave none. `words` is the
    standard error, or the text of a library's exception.
    """
    lines = [line.strip()[:300] for line in words.splitlines() if line.strip()][-_LINES_READ:]
    if status in (SSH_FAILED, None):
        return _not_connected(host, lines)
    if status == NO_LOGIN:
        return NotAdmittedError(host, lines[-1] if lines else "logins are closed")
    if status == NO_PYTHON:
        return SetupError(host, f"it has no Python that we can use ({''.join(lines[-1:])}); {INSTALL_PYTHON}")
    return SetupError(host, lines[-1] if lines else f"the connection closed without a reply (exit status {status})")


def _not_connected(host: str, lines: list[str]) -> HostError:
    if not lines:
        return UnreachableError(host, "the connection closed without a reply")
    for line in lines:
        if NO_JOB.search(line):
            return NoJobThereError(host, line)
    telling = [line for line in lines if not _HUNG_UP.search(line)]
    if not telling:
        return NotAdmittedError(host, f"{lines[-1]}; its sshd's log has the reason")
    # A jump host's complaint is followed by a line about the connection that it could not carry.
    cause = next((line for line in telling if "open failed" in line), telling[-1])
    if _UNKNOWN_NAME.search(cause):
        return UnknownNameError(host, cause)
    if _DEAD.search(cause):
        return UnreachableError(host, cause)
    if _REFUSED.search(cause):
        return LoginRefusedError(host, cause)
    was_hung_up_on = telling[-1] != lines[-1]
    return NotAdmittedError(host, cause) if was_hung_up_on else SetupError(host, cause)
