# SPDX-License-Identifier: GPL-3.0-or-later
"""Change the settings of Grid Engine's scheduler: all that were asked for, or none."""

from __future__ import annotations

import math
import re
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

from ...errors import SchedulerError, UsageError
from . import GridEngine, qconf, seconds

VERSION = 1

_NUMBER = r"(?:\d+\.?\d*|\.\d+)"
_TERM = re.compile(rf"([+-]?)(?:{_NUMBER}|\$?([A-Za-z_][\w.]*)(?:\*{_NUMBER})?)", re.ASCII)
_TIME = re.compile(r"\d{1,9}|\d{0,6}:\d{0,6}:\d{0,9}|INFINITY", re.ASCII | re.IGNORECASE)
_TIMES = ("schedule_interval", "load_adjustment_decay_time", "reprioritize_interval", "default_duration")
_WHOLE = ("maxujobs", "halftime", "flush_", "max_", "weight_tickets_")
_REAL = ("weight_", "compensation_factor")
_SWITCHES = ("share_override_tickets", "share_functional_shares", "report_pjob_tickets")
_CHOICES = {"algorithm": ("default",), "queue_sort_method": ("load", "seqno")}
_LISTS = ("job_load_adjustments", "usage_weight_list", "halflife_decay_list", "params")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_DECIMALS = 6  # all that qconf shows, and so all that can be verified


def configure(engine: GridEngine, wanted: Mapping[str, object], dry_run: bool = False) -> dict[str, Any]:
    before = _read(engine)
    complexes = qconf.complexes(engine.ask(qconf.command("-sc")))
    changes = plan(before, wanted, complexes)
    after = {**before, **changes}
    if changes and not dry_run:
        _write(engine, after)
        after = _read(engine)
        # It takes some wrong values without a word, and keeps others in their place.
        if ignored := plan(after, changes, complexes):
            _write(engine, before)
            name = min(ignored)
            raise SchedulerError(f"Grid Engine made {name} {after[name]}, not {changes[name]}. Nothing was changed.")
    return {
        "version": VERSION,
        "changed": bool(changes),
        "settings": after,
        "changes": {name: {"before": before[name], "after": after[name]} for name in changes},
        "diff": {"before": _as_file(before), "after": _as_file(after)},
    }


def plan(
    present: Mapping[str, str], wanted: Mapping[str, object], complexes: Sequence[qconf.Complex]
) -> dict[str, str]:
    """The settings that have to change, as qconf takes them."""
    changes = {}
    for name, value in wanted.items():
        if name not in present:
            raise UsageError(f"the scheduler has no setting {name!r}; it has {', '.join(present)}")
        text = _checked(name, value, complexes)
        if not same(name, text, present[name]):
            changes[name] = text
    return changes


def load_formula(text: str, complexes: Sequence[qconf.Complex]) -> str:
    """The formula without its blanks, if it is a sum of numbers and of weighted numeric complexes."""
    formula = "".join(text.split())
    types = {name: each.type for each in complexes for name in (each.shortcut, each.name)}
    refusal = f"the load formula {text!r} is refused, and the old one stays"
    position = 0
    while position < len(formula) or not formula:
        term = _TERM.match(formula, position)
        if not term or (position and not term[1]):
            where = f"it goes wrong at {formula[position:]!r}" if formula else "it is empty"
            raise UsageError(
                f"{refusal}: {where}. Write a sum such as np_load_avg*2+slots-1, each weight after its name."
            )
        if term[2] and term[2] not in types:
            raise UsageError(f"{refusal}: there is no complex {term[2]}. `qconf -sc` lists them.")
        if term[2] and types[term[2]] not in qconf.NUMERIC:
            raise UsageError(f"{refusal}: {term[2]} is a {types[term[2]]}, and not a number.")
        position = term.end()
    return formula


def _checked(name: str, value: object, complexes: Sequence[qconf.Complex]) -> str:
    if not isinstance(value, (str, int, float)):
        raise UsageError(f"{name} is {value!r}; it takes one number or one piece of text")
    text = str(value).strip()
    if name == "load_formula":
        return load_formula(text, complexes)
    if name in _SWITCHES or (name == "schedd_job_info" and not text.startswith("job_list")):
        _require(text.lower() in _TRUTH, name, value, "true or false")
        word = str(_TRUTH[text.lower()])
        return word.upper() if name in _SWITCHES else word.lower()
    if name in _TIMES:
        _require(bool(_TIME.fullmatch(text)), name, value, 'seconds, or a time such as "0:2:30"')
        # Grid Engine accepts an interval of 0, and then schedules nothing, even after it is put right.
        _require(name != "schedule_interval" or 0 < seconds(text) < math.inf, name, value, "a time of 1 s or more")
    elif name.startswith(_WHOLE):
        whole = re.fullmatch(r"(\d{1,10})(?:\.0*)?", text, re.ASCII)
        _require(bool(whole and int(whole[1]) < 2**31), name, value, "a whole number from 0 up")
        return str(int(float(text)))
    elif name.startswith(_REAL):
        real = re.fullmatch(rf"{_NUMBER}(?:e[+-]?\d\d?)?", text, re.ASCII | re.IGNORECASE)
        _require(bool(real) and not 0 < float(text) < 10**-_DECIMALS, name, value, "0, or a number from 0.000001 up")
        return f"{float(text):.{_DECIMALS}f}"
    elif name in _CHOICES:
        _require(text in _CHOICES[name], name, value, " or ".join(_CHOICES[name]))
    elif name == "policy_hierarchy":
        letters = set(text) <= set("OFS") and len(set(text)) == len(text)
        _require(letters or text.upper() == "NONE", name, value, "O, F and S in some order, or NONE")
    # A line break, or a backslash before ours, would write another setting.
    _require(bool(text) and text.isprintable() and "\\" not in text, name, value, "one line of text")
    return re.sub(r"\s*([,=:])\s*", r"\1", text)


def _require(condition: bool, name: str, value: object, kind: str) -> None:
    if not condition:
        raise UsageError(f"{name} is {value!r}; it takes {kind}. Nothing was changed.")


def same(name: str, one: str, other: str) -> bool:
    """Whether these are two spellings of one value of a setting."""
    return _meaning(name, one) == _meaning(name, other)


def _meaning(name: str, text: str) -> object:
    """Equal for any two spellings of one value."""
    try:
        if name in _TIMES:
            return seconds(text)
        if name in _LISTS:
            pairs = (item.partition("=") for item in re.split(r"[,:;\s]+", text.lower()))
            return {key: _number_or_text(value) for key, _, value in pairs}
    except ValueError:
        return text
    return "".join(text.split()) if name == "load_formula" else _number_or_text(text.lower())


def _number_or_text(text: str) -> object:
    return round(float(text), _DECIMALS) if re.fullmatch(f"-?{_NUMBER}", text) else text


def _read(engine: GridEngine) -> dict[str, str]:
    return qconf.one_object(engine.ask(qconf.command("-ssconf")), "algorithm")


def _write(engine: GridEngine, settings: Mapping[str, str]) -> None:
    """qconf reads the file twice, so it cannot be a pipe, and so this has to run on the head itself."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="sched_conf.") as file:
        file.write(_as_file(settings))
        file.flush()
        output = engine.head.run(qconf.command("-Msconf", file.name))
    if output.status != 0:
        raise SchedulerError(f"qconf did not take the settings: {output.words}")


def _as_file(settings: Mapping[str, str]) -> str:
    return "".join(f"{name:<33} {value}\n" for name, value in settings.items())
