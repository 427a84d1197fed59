# SPDX-License-Identifier: GPL-3.0-or-later
"""An epilog has only its node's settings, so they get the protections of every entry whose address leads to the node.

The node resolves the addresses itself. A controller may not know the cluster's names, nor all of a node's interfaces.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ..decide.origins import spelled_as_a_survey_does
from ..node import head_operations, proc, settings


def protected(site: Mapping[str, Any], protections: Mapping[str, Any]) -> dict[str, Any]:
    """Settings with protections added. Where both speak, the one that ends less holds."""
    merged = dict(site)
    for name, value in protections.items():
        if name == "min_age":
            merged[name] = max(value, site.get(name, 0))
        elif isinstance(value, list):
            merged[name] = list(dict.fromkeys([*site.get(name, ()), *value]))
        else:
            merged[name] = value
    return merged


def with_protections(files: Mapping[str, str], groups: Sequence[Mapping[str, Any]]) -> Mapping[str, str]:
    """The files to install here. Each group has `protections`, and the `addresses` of the entries that have them."""
    if settings.PATH not in files:
        return files
    site = before = json.loads(files[settings.PATH])
    for group in groups:
        stricter = protected(site, group["protections"])
        if stricter != site and _leads_here(group["addresses"]):
            site = stricter
    return files if site is before else {**files, settings.PATH: json.dumps(site, indent=2, sort_keys=True) + "\n"}


def _leads_here(names: Sequence[str]) -> bool:
    resolved = head_operations.addresses(names).values()
    found = {spelled_as_a_survey_does(address) for some in resolved for address in some}
    return not found.isdisjoint(proc.addresses())
