# SPDX-License-Identifier: GPL-3.0-or-later
"""Maui's priority parameters. Order matters: it is that of its sums, its columns and its listing."""

from __future__ import annotations

from typing import NamedTuple


class Factor(NamedTuple):
    """What Maui calls a subcomponent."""

    stem: str  # followed by WEIGHT or CAP, it is a parameter
    part: str  # its name in a report; empty if Maui never computes it
    label: str | None = None  # its heading in `diagnose -p`, if it has a column

    @property
    def weight(self) -> str:
        return f"{self.stem}WEIGHT"

    @property
    def cap(self) -> str:
        return f"{self.stem}CAP"


class Component(NamedTuple):
    part: str
    weight: str
    cap: str
    title: str
    factors: tuple[Factor, ...]


# Each kind of credential by its name in a snapshot, with its heading.
CREDENTIALS = {"user": "User", "group": "Group", "account": "Accnt", "qos": "QOS", "class": "Class"}

SERVICE = Component(
    *("service", "SERVICEWEIGHT", "SERVICEWCAP", "Serv"),
    (
        Factor("QUEUETIME", "queue_time", "QTime"),
        Factor("XFACTOR", "xfactor", "XFctr"),
        Factor("SPVIOLATION", "policy_violation", "SPVio"),
        Factor("BYPASS", "bypass", "Bypas"),
    ),
)
TARGET = Component(
    *("target", "TARGETWEIGHT", "TARGETCAP", "Targ"),
    (Factor("TARGETQUEUETIME", "target_queue_time", "QTime"), Factor("TARGETXFACTOR", "target_xfactor", "XFctr")),
)
CREDENTIAL = Component(
    *("credential", "CREDWEIGHT", "CREDCAP", "Cred"),
    tuple(Factor(kind.upper(), f"{kind}_priority", label) for kind, label in CREDENTIALS.items()),
)
FAIRSHARE = Component(
    *("fairshare", "FSWEIGHT", "FSCAP", "FS"),
    tuple(Factor(f"FS{kind.upper()}", f"{kind}_fairshare", label) for kind, label in CREDENTIALS.items()),
)
ATTRIBUTE = Component("attribute", "ATTRWEIGHT", "ATTRCAP", "", (Factor("ATTRATTR", ""), Factor("ATTRSTATE", "")))
RESOURCE = Component(
    *("resource", "RESWEIGHT", "RESCAP", "Res"),
    (
        Factor("NODE", "nodes", "Node"),
        Factor("PROC", "procs", "Proc"),
        Factor("MEM", "memory", "Mem"),
        Factor("SWAP", "swap", "Swap"),
        Factor("DISK", "disk", "Disk"),
        Factor("PS", "proc_seconds", "PS"),
        Factor("PE", "proc_equivalents", "PE"),
        Factor("WALLTIME", "walltime", "WTime"),
        Factor("UPROC", ""),
        Factor("UJOB", ""),
    ),
)
USAGE = Component(
    *("usage", "USAGEWEIGHT", "USAGECAP", "Res"),
    (
        Factor("CONSUMED", "", "Cons "),
        Factor("USAGEEXECUTIONTIME", "", ""),
        Factor("REMAINING", "", "Rem  "),
        Factor("PERCENT", "", "PerC "),
    ),
)

COMPONENTS = (SERVICE, TARGET, CREDENTIAL, ATTRIBUTE, FAIRSHARE, RESOURCE, USAGE)
FACTORS = tuple(
    factor for each in (SERVICE, TARGET, CREDENTIAL, FAIRSHARE, ATTRIBUTE, RESOURCE, USAGE) for factor in each.factors
)

WEIGHTS = {
    **{component.weight: 1 for component in COMPONENTS},
    **{factor.weight: int(factor.stem == "QUEUETIME") for factor in FACTORS},
}
CAPS = (
    *(component.cap for component in COMPONENTS),
    *(factor.cap for factor in FACTORS if factor.stem not in ("UPROC", "UJOB")),
)
SWITCHES = {"ENABLENEGJOBPRIORITY": False, "REJECTNEGPRIOJOBS": False, "USESYSTEMQUEUETIME": True}
DURATIONS = {"XFMINWCLIMIT": 120, "FSINTERVAL": 43200}
DEFAULTS: dict[str, float] = {
    **WEIGHTS,
    **dict.fromkeys(CAPS, 0),
    **SWITCHES,
    **DURATIONS,
    "FSDEPTH": 8,
    "FSDECAY": 1.0,
}

OLD_NAMES = {
    "DIRECTSPECWEIGHT": "CREDWEIGHT",
    "SERVICETARGETWEIGHT": "SERVICEWEIGHT",
    "UFSWEIGHT": "FSUSERWEIGHT",
    "GFSWEIGHT": "FSGROUPWEIGHT",
    "AFSWEIGHT": "FSACCOUNTWEIGHT",
}
OLD_QOS_NAMES = {
    "QOSPRIORITY": "PRIORITY",
    "QOSQTWEIGHT": "QTWEIGHT",
    "QOSXFWEIGHT": "XFWEIGHT",
    "QOSTARGETXF": "XFTARGET",
    "QOSTARGETQT": "QTTARGET",
}
PLAIN_NAMES = frozenset({*DEFAULTS, *OLD_NAMES, *OLD_QOS_NAMES, "FSPOLICY", "STATDIR"})
CREDENTIAL_NAMES = {f"{kind.upper()}CFG": kind for kind in CREDENTIALS}

FAIRSHARE_POLICIES = ("DEDICATEDPS", "DEDICATEDPES", "UTILIZEDPS")
MAX_DEPTH = 24
MAX_PRIORITY = 1_000_000_000
