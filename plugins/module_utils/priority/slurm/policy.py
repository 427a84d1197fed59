# SPDX-License-Identifier: GPL-3.0-or-later
"""Slurm's priority settings: as the cluster has them, or as changed one by one."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping

from ...errors import UsageError
from ..model import indexed, number
from ..snapshot import Snapshot

WEIGHTS = {
    "age": "PriorityWeightAge",
    "association": "PriorityWeightAssoc",
    "fairshare": "PriorityWeightFairshare",
    "job_size": "PriorityWeightJobSize",
    "partition": "PriorityWeightPartition",
    "qos": "PriorityWeightQOS",
}
DEFAULTS = {
    **dict.fromkeys(WEIGHTS.values(), "0"),
    "PriorityWeightTRES": "",
    "PriorityMaxAge": "7-00:00:00",
    "PriorityFavorSmall": "No",
    "PriorityFlags": "",
}
_SPELLING = {name.lower(): name for name in DEFAULTS}
_INDEXED = ("PriorityTier[PARTITION]", "PriorityJobFactor[PARTITION]", "Priority[QOS]", "Nice[JOB]")
_UNNORMALISED = {"association": "ASSOC", "partition": "PART", "qos": "QOS", "tres": "TRES"}
_MODELLED_FLAGS = {"SMALL_RELATIVE_TO_TIME", "NO_NORMAL_ALL", *(f"NO_NORMAL_{end}" for end in _UNNORMALISED.values())}
_UNITS = "KMGTP"
NO_LIMIT = 2**32 - 1


class Policy:
    def __init__(self, snapshot: Snapshot) -> None:
        self.shown: dict[str, str] = {}
        self.weights: dict[str, float] = {}
        self.flags: set[str] = set()
        self.nices: dict[str, float] = {}
        reported = {name.lower(): value for name, value in snapshot.top.texts("settings").items()}
        for name, default in DEFAULTS.items():
            self.set(name, reported.get(name.lower(), default).replace("(null)", ""))
        self.reported = reported  # every priority setting of the cluster, by its name in lower case
        self.period = seconds("PriorityCalcPeriod", reported.get("prioritycalcperiod", "5"))
        partitions = snapshot.top.records("partitions")
        names = partitions.texts("name")
        self.tiers = dict(zip(names, partitions.numbers("tier")))
        self.job_factors = dict(zip(names, partitions.numbers("job_factor")))
        self.capacities = dict(zip(names, map(amounts, partitions.texts("tres"))))
        self.qos = snapshot.top.numbers("qos")

    def normalises(self, factor: str) -> bool:
        return not self.flags & {"NO_NORMAL_ALL", f"NO_NORMAL_{_UNNORMALISED[factor]}"}

    def unmodelled_flags(self) -> set[str]:
        return self.flags - _MODELLED_FLAGS

    def set(self, name: str, value: str) -> None:
        stem, index = indexed(name)
        name = _SPELLING.get(name.lower(), name)
        if index:
            self._set_one(stem.lower(), index, name, value)
        elif name in WEIGHTS.values():
            factor = next(factor for factor, setting in WEIGHTS.items() if setting == name)
            self.weights[factor] = number(name, value, 0, NO_LIMIT, whole=True)
        elif name == "PriorityWeightTRES":
            self.weights = {factor: weight for factor, weight in self.weights.items() if factor in WEIGHTS}
            for kind, _, weight in (pair.partition("=") for pair in value.split(",") if pair):
                self.weights[f"tres_{kind.lower()}"] = _tres_weight(kind, weight)
        elif name == "PriorityMaxAge":
            self.max_age = seconds(name, value)
        elif name == "PriorityFavorSmall":
            if value.lower() not in ("yes", "no", "true", "false", "1", "0"):
                raise UsageError(f"{name} is {value!r}; it takes yes or no")
            self.favors_small = value.lower() in ("yes", "true", "1")
        elif name == "PriorityFlags":
            self.flags = set(filter(None, value.upper().split(",")))
        else:
            raise UsageError(
                f"{name} is not a Slurm setting that can be tried; try {', '.join([*DEFAULTS, *_INDEXED])}"
            )
        self.shown[name] = value

    def _set_one(self, stem: str, index: str, name: str, value: str) -> None:
        tables = {"prioritytier": self.tiers, "priorityjobfactor": self.job_factors, "priority": self.qos}
        if stem == "nice":
            self.nices[index] = number(name, value, -(2**31), 2**31, whole=True)
        elif stem not in tables:
            raise UsageError(f"{name} is not a Slurm setting that can be tried; try {', '.join(_INDEXED)}")
        elif index not in tables[stem]:
            raise UsageError(f"{name}: there is no {index!r}; there are {', '.join(tables[stem]) or 'none'}")
        else:
            tables[stem][index] = number(name, value, 0, NO_LIMIT if stem == "priority" else 65533, whole=True)


def seconds(name: str, text: str) -> float:
    """A Slurm time: minutes, minutes:seconds, hours:minutes:seconds, or days-hours[:minutes[:seconds]]."""
    match = re.fullmatch(r"(?:(\d{1,9})-)?(\d{1,9}(?::\d{1,9}){0,2})", text, re.ASCII)
    if not match:
        raise UsageError(f"{name} is {text!r}; it takes minutes, HH:MM:SS or DAYS-HH:MM:SS")
    fields = list(map(int, match[2].split(":")))
    units = (3600, 60, 1) if match[1] or len(fields) == 3 else (60, 1)
    return int(match[1] or 0) * 86400 + sum(field * unit for field, unit in zip(fields, units))


@functools.lru_cache(maxsize=4096)
def amounts(text: str) -> Mapping[str, float]:
    """`cpu=4,mem=2G` in Slurm's own units, which for sizes are megabytes."""
    found = {}
    for kind, figure, unit in re.findall(r"([^,=]+)=(\d{1,20}(?:\.\d+)?)([KMGTP]?)", text):
        found[f"tres_{kind.lower()}"] = float(figure) * (_unit(kind, unit) if unit else 1)
    return found


def _unit(kind: str, unit: str) -> float:
    is_size = kind.lower() == "mem" or kind.lower().startswith("bb/")
    return 1024.0 ** (_UNITS.index(unit) + (-1 if is_size else 1))


def _tres_weight(kind: str, text: str) -> float:
    """A weight with a unit, as in Mem=10G, is for each such unit."""
    unit = text[-1:].upper() if text[-1:].upper() in tuple(_UNITS) else ""
    weight = number(f"PriorityWeightTRES {kind}", text[: len(text) - len(unit)], -NO_LIMIT, NO_LIMIT)
    return weight / _unit(kind, unit) if unit else weight
