# SPDX-License-Identifier: GPL-3.0-or-later
"""An option is declared in its module's documentation. Actions and playbooks learn of it from there."""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Mapping
from typing import Any

from ansible.module_utils.common.parameters import DEFAULT_TYPE_VALIDATORS
from ansible.module_utils.common.yaml import yaml_load

from ..module_utils.errors import UsageError

Spec = Mapping[str, Any]

_PLUGINS = __name__.rsplit(".", 2)[0]
_HOW_TO_WRITE = {"bool": "true or false", "int": "a whole number", "float": "a number", "dict": "a mapping"}


@functools.cache
def of_module(module: str) -> dict[str, Spec]:
    """The argument spec that a module's documentation and its fragments describe."""
    documentation = yaml_load(importlib.import_module(f"{_PLUGINS}.modules.{module}").DOCUMENTATION)
    options = dict(documentation.get("options") or {})
    for fragment in documentation.get("extends_documentation_fragment", ()):
        file, _, section = fragment.removeprefix("jobwarden.hpc.").partition(".")
        sections = importlib.import_module(f"{_PLUGINS}.doc_fragments.{file}").ModuleDocFragment
        options = {**yaml_load(getattr(sections, section.upper() or "DOCUMENTATION"))["options"], **options}
    prose = ("description", "version_added")
    return {name: {key: option[key] for key in option if key not in prose} for name, option in options.items()}


def convert(value: Any, spec: Spec, what: str) -> Any:
    """The value in the option's type. `what` names the variable, for the message if it cannot be."""
    kind = spec.get("type", "str")
    if "choices" in spec and value not in spec["choices"]:
        raise UsageError(f"{what} is {value!r}, and must be {' or '.join(spec['choices'])}")
    if kind not in _HOW_TO_WRITE or (kind == "dict" and isinstance(value, str)):  # a module may have its own syntax
        return value
    try:
        converted = DEFAULT_TYPE_VALIDATORS[kind](value)
    except (TypeError, ValueError):
        raise UsageError(f"{what} is {value!r}, and must be {_HOW_TO_WRITE[kind]}") from None
    if kind in ("int", "float") and not 0 <= converted < math.inf:
        raise UsageError(f"{what} is {value!r}, and must be zero or more")
    return converted


def is_blank(value: object) -> bool:
    """As a survey's unanswered question is."""
    return value is None or value == ""
