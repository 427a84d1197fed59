# SPDX-License-Identifier: GPL-3.0-or-later
"""Prometheus's text format."""

from __future__ import annotations

from collections.abc import Mapping


def label(name: str, value: str) -> str:
    """The one label of a sample, with its braces."""
    escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'{{{name}="{escaped}"}}'


def family(name: str, meaning: str, samples: Mapping[str, float]) -> str:
    """A metric and its samples, by their label or by "". It is a counter if its name says so."""
    kind = "counter" if name.endswith("_total") else "gauge"
    lines = [f"# HELP {name} {meaning}.", f"# TYPE {name} {kind}"]
    lines += [f"{name}{labels} {value}" for labels, value in samples.items()]
    return "\n".join(lines) + "\n"
