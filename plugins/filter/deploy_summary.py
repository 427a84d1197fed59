# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The `deploy_summary` filter."""

from __future__ import annotations

DOCUMENTATION = r"""
name: deploy_summary
short_description: Sum up a deploy in a few lines
version_added: 0.2.0
author: The jobwarden maintainers (!UNKNOWN)
description:
  - Hosts on which the roles did the same share a line. Any step that is left to the admin comes last.
positional: finished, hostvars
options:
  _input:
    description: The hosts that the deploy set out to do.
    type: list
    elements: str
    required: true
  finished:
    description: Those that did not fail.
    type: list
    elements: str
    required: true
  hostvars:
    description: Ansible's own, in which the roles have registered their results.
    type: raw
    required: true
"""

EXAMPLES = r"""
- name: Sum up what jobwarden's roles did
  ansible.builtin.debug:
    msg: "{{ ansible_play_hosts_all | jobwarden.hpc.deploy_summary(ansible_play_hosts, hostvars) }}"
  run_once: true
"""

RETURN = r"""
_value:
  description: The lines.
  type: list
  elements: str
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..module_utils.hostlist import fold

Variables = Mapping[str, Any]
# The variables in which each role registers the results of its tasks.
_RESULTS = {
    "tools": ["_tools_result"],
    "logs": ["_logs_result"],
    "epilog": ["_epilog_written", "_epilog_followed", "_epilog_removed"],
    "sweep timer": ["_sweep_timer_written", "_sweep_timer_stopped", "_sweep_timer_removed", "_sweep_timer_started"],
}
# Those of the tasks that print a step for the admin.
_MESSAGES = ["_epilog_told", "_sweep_timer_told"]


def deploy_summary(hosts: Sequence[str], finished: Sequence[str], hostvars: Mapping[str, Variables]) -> list[str]:
    variables = {host: hostvars[host] for host in finished}
    alike: dict[tuple[str, ...], list[str]] = {}
    for host, own in variables.items():
        alike.setdefault(_outcome(host, own), []).append(host)
    lines = []
    for (outcome, *details), some in alike.items():
        lines += [f"{fold(some)}: {outcome}", *details]
    # Every compute host has the scheduler's results, since those tasks ran once for them all.
    asked = next((own for own in variables.values() if "_epilog_asked" in own), {})
    lines += _scheduler_lines(asked)
    steps = [*_failures(hosts, finished), *_advice(variables), *_scheduler_advice(asked)]
    return [*lines, "Left to do:", *(f"  {step}" for step in steps)] if steps else [*lines, "Nothing is left to do."]


def _results(variables: Variables, names: Sequence[str]) -> list[Variables]:
    return [variables[name] for name in names if name in variables]


def _outcome(host: str, variables: Variables) -> tuple[str, ...]:
    """What happened on a host, and in a dry run each change."""
    results = {role: _results(variables, names) for role, names in _RESULTS.items()}
    changed = [role for role, some in results.items() if any(result.get("changed") for result in some)]
    if not changed:
        return ("nothing to change",)
    flat = [result for some in results.values() for result in some]
    if not any(result.get("dry_run") for result in flat):
        return (f"changed {', '.join(changed)}",)
    # Logs on a shared file system have the host's name in their path.
    changes = [change.replace(f"/{host}", "/HOST") for result in flat for change in result.get("changes", ())]
    return (f"would change {', '.join(changed)}", *(f"  {change}" for change in dict.fromkeys(changes)))


def _scheduler_lines(variables: Variables) -> Iterator[str]:
    for result in _results(variables, ["_epilog_hooked"]):
        if result.get("changed"):
            plan = result["plan"]
            if result["dry_run"]:
                yield f"{plan['scheduler']}: would {'; '.join(plan['instructions'])}"
            else:
                yield f"{plan['scheduler']}: {'now' if plan['present'] else 'no longer'} runs {plan['script']}"


def _scheduler_advice(variables: Variables) -> Sequence[str]:
    if any(result.get("changed") for result in _results(variables, ["_epilog_hooked"])):
        return []
    return [advice for result in _results(variables, ["_epilog_asked"]) for advice in result.get("advice", ())]


def _failures(hosts: Sequence[str], finished: Sequence[str]) -> Iterator[str]:
    if failed := set(hosts) - set(finished):
        yield f"{fold(failed)}: failed or could not be reached, as shown above. Mend that, and deploy again."


def _advice(variables: Mapping[str, Variables]) -> list[str]:
    hosts: dict[str, list[str]] = {}
    for host, own in variables.items():
        told = [result["msg"] for result in _results(own, _MESSAGES) if not result.get("skipped")]
        for advice in [*own.get("_logs_result", {}).get("advice", ()), *told]:
            hosts.setdefault(advice, []).append(host)
    return [f"{fold(some)}: {advice}" for advice, some in hosts.items()]


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"deploy_summary": deploy_summary}
