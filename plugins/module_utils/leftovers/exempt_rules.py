# SPDX-License-Identifier: GPL-3.0-or-later
"""Exemptions that a site writes in JMESPath, as conditions on a process's row in the result."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..decide.outcome import Outcome
from ..decide.plan import Plan, decide
from ..decide.snapshot import Identity
from ..decide.subjects import Strays
from ..decide.verdicts import Finding, Verdict
from ..hosts.head import Head
from ..query import compile_rule
from .brakes import Brakes
from .report import Rows, user_names


def apply(plan: Plan, brakes: Callable[[str], Brakes], head: Head) -> Plan:
    """The plan with the processes that each host's rules match exempt, and their descendants."""
    rules_by_host = {
        host: [*brakes(host).exempt_rules, *_from_settings(plan, host, head)]
        for host, findings in plan.findings.items()
        if findings
    }
    if not any(rules_by_host.values()):
        return plan
    rows, by_host = Rows(plan, user_names(plan, head)), {}
    for host, expressions in rules_by_host.items():
        conditions = list(map(compile_rule, expressions))
        exempt: set[Identity] = set()
        for finding in plan.findings[host]:
            if finding.evidence:
                row = rows.of(host, Outcome(_as_if_unopposed(finding)))
                if any(_is_true(condition(row)) for condition in conditions):
                    exempt.add(finding.process.identity)
        by_host[host] = plan.rules.on(host)._replace(exempt_processes=frozenset(exempt))
    return decide(plan.observation, plan.rules.with_host_rules(by_host), plan.trace)


def _from_settings(plan: Plan, host: str, head: Head) -> list[str]:
    """The site's rules and the host's own, which do not bind a person who asked for a cleanup."""
    if not plan.rules.on(host).unattended:
        return []
    return [*map(str, head.facts.settings["exempt_rules"]), *plan.observation.snapshots[host].settings.exempt_rules]


def _as_if_unopposed(finding: Finding) -> Finding:
    """A rule also covers the descendants of a process that another guard has already spared."""
    verdict = Verdict.STRAY if isinstance(finding.subject, Strays) else Verdict.MEMBER
    return finding._replace(verdict=verdict)


def _is_true(value: Any) -> bool:
    """By JMESPath's own standard, in which 0 is true."""
    return value is not None and value is not False and value not in ("", [], {})
