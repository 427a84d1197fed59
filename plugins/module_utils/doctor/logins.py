# SPDX-License-Identifier: GPL-3.0-or-later
"""What sshd, PAM and logind do with a login on the nodes. A job that starts its ranks over ssh logs in too."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..node.checkup import PamRule
from .finding import Advice, Replies, name_hosts

Logins = Mapping[str, Any]

# These accept ordinary users. A `sufficient` pam_access or pam_listfile is how sites let their admins in.
_ACCEPT_USERS = ("pam_permit", "pam_unix", "pam_localuser", "pam_sss", "pam_ldap")


def by_host(replies: Replies, examine: Callable[[Logins], Iterator[Advice]]) -> Iterator[Advice]:
    """Each piece of advice once, with the hosts that need it."""
    hosts: dict[Advice, list[str]] = {}
    for host, reply in replies.items():
        for advice in examine(reply["logins"]):
            hosts.setdefault(advice, []).append(host)
    for advice, names in hosts.items():
        yield Advice(f"{name_hosts(names)}: {advice.cause}", advice.fix)


def adoption(logins: Logins) -> Iterator[Advice]:
    """All that keeps a login out of its Slurm job, so that one round of changes is enough."""
    if not logins["uses_pam"]:
        yield Advice(
            "sshd does not use PAM, so pam_slurm_adopt cannot put a login in its job",
            "Set `UsePAM yes` in sshd_config.",
        )
    account = _rules(logins, "account")
    modules = [rule.module for rule in account]
    adopts = "pam_slurm_adopt" in modules
    if not adopts:
        yield Advice(
            "what a job starts over ssh does not join that job",
            "Install libpam-slurm-adopt (RPM: slurm-pam_slurm), and make `account required pam_slurm_adopt.so` the "
            "last account rule of /etc/pam.d/sshd. It refuses users, but not root, where they have no job.",
        )
    for rule in account[: modules.index("pam_slurm_adopt")] if adopts else account:
        if rule.can_end_stack and rule.module in _ACCEPT_USERS:
            cause = f"users whom {rule.module} accepts never get as far as pam_slurm_adopt"
            yield Advice(cause, f"In {rule.file}, that account rule must not end the stack, as `sufficient` does.")
    if session := _logind_session(logins):
        cause = "takes a login out of its job's cgroups again" if adopts else "would undo pam_slurm_adopt's work"
        yield Advice(f"pam_systemd {cause}", f"Comment out pam_systemd in {session.file}.")


def shared_memory(logins: Logins) -> Iterator[Advice]:
    """logind does not count a batch job as a session, so to it a user with only jobs has left."""
    if logins["uses_pam"] and logins["removes_ipc"] and _logind_session(logins):
        yield Advice(
            "when a user's last ssh login ends, logind deletes her shared memory, even that of a running job",
            "Set RemoveIPC=no in /etc/systemd/logind.conf, and restart systemd-logind.",
        )


def _rules(logins: Logins, kind: str) -> list[PamRule]:
    return [rule for rule in map(PamRule._make, logins["pam"]) if rule.kind == kind]


def _logind_session(logins: Logins) -> PamRule | None:
    """The rule that makes a login a session of logind. Without logind it does nothing."""
    rules = [rule for rule in _rules(logins, "session") if rule.module == "pam_systemd"]
    return rules[0] if rules and logins["has_logind"] else None
