# SPDX-License-Identifier: GPL-3.0-or-later
"""What sshd, PAM and logind do with a login on the nodes. A job that starts its ranks over ssh logs in too."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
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
    adopts = any(rule.module == "pam_slurm_adopt" for rule in account)
    if not adopts:
        yield Advice(
            "what a job starts over ssh does not join that job",
            "Install libpam-slurm-adopt (RPM: slurm-pam_slurm), and make `account required pam_slurm_adopt.so` the "
            "last account rule of /etc/pam.d/sshd. It refuses users, but not root, where they have no job.",
        )
        account.append(PamRule("account", "pam_slurm_adopt", "", "required"))  # where it is to go
    for rule in _rules_that_skip(account, "pam_slurm_adopt"):
        if rule.module in _ACCEPT_USERS:
            cause = f"users whom {rule.module} accepts never get as far as pam_slurm_adopt"
            yield Advice(cause, f"In {rule.file}, that account rule must not skip it, as `{rule.control}` does.")
    if session := _logind_session(logins):
        cause = "takes a login out of its job's cgroups again" if adopts else "would undo pam_slurm_adopt's work"
        for rule in _rules_that_skip(_rules(logins, "session"), "pam_systemd")[:1]:
            cause += f", unless {rule.module} in {rule.file} skips it for your users"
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


def _rules_that_skip(stack: Sequence[PamRule], module: str) -> list[PamRule]:
    """The rules whose success keeps a login from the first rule that has this module."""
    target = [rule.module for rule in stack].index(module)
    return [rule for index, rule in enumerate(stack[:target]) if _next_after_success(stack, index) > target]


def _next_after_success(stack: Sequence[PamRule], index: int) -> int:
    """Where PAM goes on after a rule succeeds. No rule can leave its substack, and a jump counts a substack as one."""
    rule = stack[index]
    actions = dict(re.findall(r"(\w+)\s*=\s*(\w+)", rule.control))
    action = "done" if rule.control == "sufficient" else actions.get("success", actions.get("default", ""))
    if action != "done" and not action.isdecimal():
        return index + 1
    to_skip = len(stack) if action == "done" else int(action)
    for position in range(index + 1, len(stack)):
        level = stack[position].level
        if level < rule.level or (level == rule.level and not to_skip):
            return position
        if level == rule.level:
            to_skip -= 1
    return len(stack)
