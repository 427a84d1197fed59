# SPDX-License-Identifier: GPL-3.0-or-later
"""Lines of maui.cfg that are not the parameter that they look like, and settings that others leave without effect."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..model import Finding
from . import parameters
from .policy import Policy
from .syntax import Line

_KNOWN = sorted({*parameters.PLAIN_NAMES, *parameters.CREDENTIAL_NAMES})
_MEANT = {
    "SERVICECAP": "SERVICEWCAP",
    "SERVCAP": "SERVICEWCAP",
    "SERVWEIGHT": "SERVICEWEIGHT",
    "TARGWEIGHT": "TARGETWEIGHT",
    "TARGCAP": "TARGETCAP",
    "RESOURCEWEIGHT": "RESWEIGHT",
    "RESOURCECAP": "RESCAP",
    "QUEUETIMETARGETWEIGHT": "TARGETQUEUETIMEWEIGHT",
    "XFACTORTARGETWEIGHT": "TARGETXFACTORWEIGHT",
}
# Real parameters that look like ours and have nothing to do with priority.
_UNRELATED = ("NODECFG", "FSCONFIGFILE", "RESDEPTH", "SYSCFG", "SRCFG", "AMCFG", "RMCFG", "CLIENTCFG", "LOGDIR")
# For a factor that needs it, the kind of credential and the key that gives it a value.
_SOURCES = {
    "TARGETQUEUETIME": ("qos", "QTTARGET"),
    "TARGETXFACTOR": ("qos", "XFTARGET"),
    **{kind.upper(): (kind, "PRIORITY") for kind in parameters.CREDENTIALS},
    **{f"FS{kind.upper()}": (kind, "FSTARGET") for kind in parameters.CREDENTIALS},
}


def meant(name: str) -> str | None:
    """The priority parameter that an unknown name was probably meant to be."""
    import difflib

    name = name.upper()
    if name in _UNRELATED:
        return None
    return _MEANT.get(name) or next(iter(difflib.get_close_matches(name, _KNOWN, 1, cutoff=0.87)), None)


def unknown_names(lines: Iterable[Line]) -> Iterator[Finding]:
    for line in lines:
        if line.name in _KNOWN:
            continue
        if right := meant(line.name):
            yield line.finding(f"Maui has no working parameter {line.name}, and ignores the line", f"write {right}")
        elif line.name.upper().endswith(("WEIGHT", "CAP")):
            yield line.finding(f"Maui has no priority parameter {line.name}, and ignores the line", "remove it")
        elif line.name in ("PRIORITY", "FSTARGET"):
            yield line.finding(f"{line.name} is on a line of its own", "end the line before it with a backslash")


def without_effect(policy: Policy) -> Iterator[Finding]:
    for component in parameters.COMPONENTS:
        weight = policy.values[component.weight]
        if weight not in (0, 1) and not any(_is_weighted(policy, factor) for factor in component.factors):
            message = f"{component.weight} has no effect, because each weight that it multiplies is 0"
            yield policy.origins[component.weight].finding(message, f"set one, such as {component.factors[0].weight}")
        for factor in component.factors:
            yield from _factor(policy, component, factor)
    for name in parameters.CAPS:
        if policy.values[name] < 0:
            yield policy.origins[name].finding(f"{name} is negative, which is no cap", "caps only limit from above")
    for kind, credentials in policy.credentials.items():
        for name, credential in credentials.items():
            if credential.fsmode in ("^", "%"):
                message = (
                    f"FSTARGET with {credential.fsmode} is a limit, which blocks jobs and adds nothing to priority"
                )
                line = policy.origins[f"{kind.upper()}CFG[{name}] FSTARGET"]
                yield line.finding(message, f"write FSTARGET={credential.fstarget:g} if a target was meant")
    for key, line in policy.origins.items():
        if key.startswith("CLASSCFG[DEFAULT]") or key == "QOSCFG[DEFAULT] PRIORITY":
            yield line.finding(f"{key} is not a default for the others", "set it on each one")
        elif key.endswith(" QTTARGET") and policy.values["TARGETQUEUETIMEWEIGHT"]:
            message = "Maui compares QTTARGET with a date, so every job in this QOS has missed it from the start"
            yield line.finding(message, "use XFTARGET, or limit the effect with TARGETQUEUETIMECAP")


def _is_weighted(policy: Policy, factor: parameters.Factor) -> bool:
    return bool(policy.values[factor.weight]) or any(policy.qos_weights(factor.stem).values())


def _factor(policy: Policy, component: parameters.Component, factor: parameters.Factor) -> Iterator[Finding]:
    kind, key = _SOURCES.get(factor.stem, ("", ""))
    givers = [name for name, found in policy.credentials.get(kind, {}).items() if getattr(found, key.lower())]
    if not policy.values[factor.weight]:
        if policy.values.get(factor.cap, 0) > 0 and not _is_weighted(policy, factor):
            message = f"{factor.cap} has no effect while {factor.weight} is 0"
            yield policy.origins[factor.cap].finding(message, f"set {factor.weight}")
        if givers:
            source = f"{kind.upper()}CFG[{givers[0]}] {key}"
            message = f"{source} adds no priority while {factor.weight} is 0"
            yield policy.origins[source].finding(message, f"set {factor.weight}")
        return
    if not factor.part:
        cause, fix = "Maui never computes it", "remove the line"
    elif not policy.values[component.weight]:
        cause, fix = f"{component.weight} is 0", f"set {component.weight}"
    elif component is parameters.FAIRSHARE and not policy.fairshare:
        cause, fix = "fairshare is off", "set FSPOLICY"
    elif key and not givers:
        cause, fix = f"no {kind} has {key}", f"add {kind.upper()}CFG[name] {key}=..."
    else:
        return
    if factor.weight in policy.origins:
        yield policy.origins[factor.weight].finding(f"{factor.weight} has no effect, because {cause}", fix)
