# SPDX-License-Identifier: GPL-3.0-or-later
"""The priority policy that Maui takes from the lines of maui.cfg, and each place where it surprises their author."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..model import Finding
from . import parameters, syntax
from .syntax import Line

_CREDENTIAL = re.compile(r"\w+\[ ?([^ \]]+) ?\] ?(.*)")
_PAIR = re.compile(r"([^=+\[-]*)(?:\[[^\]]*\])?[=+-]=?(.*)")
_EVERY_KIND = ("PRIORITY", "FSTARGET", "QDEF", "QLIST", "ADEF")
_QOS_ONLY = ("QTWEIGHT", "XFWEIGHT", "QTTARGET", "XFTARGET")
_COMPONENT_WEIGHTS = {component.weight for component in parameters.COMPONENTS}


@dataclass
class Credential:
    """A user, group, account, QOS or class. The numbers are named as in maui.cfg."""

    priority: float = 0
    fstarget: float = 0
    fsmode: str = ""  # the suffix of FSTARGET
    qtweight: float = 0
    xfweight: float = 0
    qttarget: float = 0
    xftarget: float = 0
    qdef: str = ""
    adef: str = ""
    qlist: frozenset[str] = frozenset()  # the QOS that it may use
    qmode: str = ""  # & if they narrow what the job's other credentials allow, ^ if they replace that


class Policy:
    def __init__(self, lines: Iterable[Line]) -> None:
        self.values = dict(parameters.DEFAULTS)
        self.fairshare = ""  # FSPOLICY, if fairshare is on
        self.percent_based = False
        self.statistics = "stats"
        # These do not enter the formula, but decide what Maui makes of a Torque job.
        self.exact_nodes = False
        self.several_requests = False
        self.defers = True
        self.credentials: dict[str, dict[str, Credential]] = {kind: {} for kind in parameters.CREDENTIALS}
        self.origins: dict[str, Line] = {}  # the line that decided a parameter, or a key such as USERCFG[bob] PRIORITY
        self.findings: list[Finding] = []
        self.apply(lines)

    def apply(self, lines: Iterable[Line]) -> None:
        """Maui takes plain parameters in alphabetical order, whatever the file's, and credentials after them."""
        lines = list(lines)
        inherited: dict[str, str] = {}
        for line in sorted((line for line in lines if line.name in parameters.PLAIN_NAMES), key=lambda line: line.name):
            if line.indented:
                self._note(line, f"{line.name} is indented, so Maui ignores it", "start it in the first column")
                continue
            subscript = inherited[line.name] = (
                inherited.get(line.name, "") if line.subscript is None else line.subscript
            )
            if line.name in parameters.OLD_QOS_NAMES:
                self._old_qos(line, subscript)
            elif subscript in ("", "0", "ALL"):
                self._plain(line, parameters.OLD_NAMES.get(line.name, line.name))
            else:
                cause = "takes the index of an earlier line, and " if line.subscript is None else ""
                message = f"{line.name} {cause}is set for partition {subscript}; Maui ranks by the global value only"
                self._note(line, message, f"write {line.name}[0]")
                self.percent_based |= line.name == "FSPOLICY" and "%" in line.value
        for line in lines:
            if line.name in parameters.CREDENTIAL_NAMES:
                self._credential(line)
            elif not line.indented:
                self._job_rule(line)

    def _job_rule(self, line: Line) -> None:
        if line.name == "JOBNODEMATCHPOLICY":
            self.exact_nodes = "EXACTNODE" in line.value
        elif line.name == "ENABLEMULTIREQJOBS":
            self.several_requests = line.value in syntax.TRUE
        elif line.name == "DEFERTIME":
            self.defers = syntax.duration(line.value) > 0

    def credential(self, kind: str, name: str | None) -> Credential:
        return self.credentials[kind].get(name or "") or Credential()

    def qos_weights(self, stem: str) -> dict[str, float]:
        """What each QOS adds to a factor's weight."""
        key = {"QUEUETIME": "qtweight", "XFACTOR": "xfweight"}.get(stem)
        return {name: getattr(qos, key) for name, qos in self.credentials["qos"].items()} if key else {}

    def _note(self, line: Line, message: str, fix: str) -> None:
        self.findings.append(line.finding(message, fix))

    def _plain(self, line: Line, name: str) -> None:
        value: float | None = None
        if name == "STATDIR":
            self.statistics = line.value
        elif name == "FSPOLICY":
            self._fairshare_policy(line)
        elif name.startswith("ATTR"):
            if line.value != str(parameters.DEFAULTS[name]) and line.value != "0":
                self._note(line, f"Maui accepts {name} but never uses it", "remove the line")
        elif name in parameters.SWITCHES:
            value = self._switch(line)
        elif name in parameters.DURATIONS:
            value = self._duration(line)
        elif name in _COMPONENT_WEIGHTS:
            value = self._component_weight(line)
        else:
            value = self._number(line, whole=name != "FSDECAY")
        if value is None:
            return
        if name == "FSDEPTH" and value > parameters.MAX_DEPTH:
            value = parameters.MAX_DEPTH
            self._note(line, f"Maui lowers FSDEPTH to {value}", "lengthen FSINTERVAL for a longer memory")
        earlier = self.origins.get(name)
        if earlier and earlier.number and line.number and value != self.values[name]:
            where = f"line {line.number}" + (f" of {line.file}" if line.file != earlier.file else "")
            self._note(earlier, f"{earlier.name} is overridden by {line.name} on {where}", "remove one of the two")
        self.values[name], self.origins[name] = value, line

    def _fairshare_policy(self, line: Line) -> None:
        word, percent, _ = line.value.partition("%")
        self.percent_based |= bool(percent)
        self.origins["FSPOLICY"] = line
        if word in syntax.TRUE or word in parameters.FAIRSHARE_POLICIES:
            self.fairshare = word if word in parameters.FAIRSHARE_POLICIES else "DEDICATEDPS"
        elif word == "[NONE]":
            self.fairshare = ""
        elif self.fairshare or word not in (*syntax.FALSE, "NONE"):
            message = (
                f"Maui does not know the FSPOLICY {word!r}, so fairshare stays {'on' if self.fairshare else 'off'}"
            )
            self._note(line, message, f"write {', '.join(parameters.FAIRSHARE_POLICIES)} or [NONE]")

    def _switch(self, line: Line) -> bool | None:
        if line.value in (*syntax.TRUE, *syntax.FALSE):
            return line.value in syntax.TRUE
        fix = "put a space before the #" if line.value[1:].endswith("#") else "write TRUE or FALSE"
        self._note(line, f"{line.value!r} is neither true nor false to Maui, so it ignores {line.name}", fix)
        return None

    def _duration(self, line: Line) -> int:
        text, seconds = line.value.rstrip("#"), syntax.duration(line.value)
        if re.fullmatch(r"\d+:\d+", text):
            fix = f"write 00:{text} for minutes and seconds, or {text}:00"
            self._note(line, f"Maui reads {line.name} {text} as hours and minutes", fix)
        elif not re.fullmatch(r"INFINITY|0|[1-9]\d*|\d+(:\d+){2,3}", text):
            self._note(line, f"Maui reads {line.name} {text!r} as {seconds} s", "write seconds or [DD:]HH:MM:SS")
        return seconds

    def _component_weight(self, line: Line) -> int:
        value, rest = syntax.integer(line.value)
        return int(self._as_read(line, line.name, line.value, 10 if rest.startswith("%") else value))

    def _number(self, line: Line, whole: bool) -> float | None:
        value = syntax.int32(syntax.integer(line.value)[0]) if whole else syntax.real(line.value)[0]
        if value == -1:
            self._note(line, f"-1 means unset to Maui, so it ignores {line.name}", "use 0, or another negative number")
        elif value == 0 and not line.value.startswith("0"):
            self._note(line, f"{line.value!r} is no number to Maui, so it ignores {line.name}", "write a number")
        else:
            return self._as_read(line, line.name, line.value, value)
        return None

    def _as_read(self, line: Line, name: str, text: str, value: float) -> float:
        """Return the value that Maui read, after noting if a person would read another."""
        meant, rest = syntax.real(text.rstrip("#"))
        if rest or meant != value or not text.rstrip("#"):
            kind = "a plain whole number, with no leading zero" if isinstance(value, int) else "a plain number"
            self._note(line, f"Maui reads {name} {text!r} as {value}", f"write {kind}")
        elif line.words[0] == name and line.words[2:] and line.words[2][0].isdigit():
            self._note(line, f"Maui reads only the first word after {name}, {value}", "take out the space")
        return value

    def _old_qos(self, line: Line, name: str) -> None:
        key = parameters.OLD_QOS_NAMES[line.name]
        if not name:
            self._note(line, f"{line.name} names no QOS, so Maui ignores it", f"write QOSCFG[name] {key}=...")
        elif key == "QTTARGET":
            self._note(line, f"Maui stores 0 for {line.name}, whatever it is given", f"write QOSCFG[{name}] {key}=...")
        elif (value := self._number(line, whole=key != "XFTARGET")) is not None:
            setattr(self.credentials["qos"].setdefault(name, Credential()), key.lower(), value)
            self.origins[f"QOSCFG[{name}] {key}"] = line

    def _credential(self, line: Line) -> None:
        match = _CREDENTIAL.fullmatch(" ".join(line.words))
        if not match:
            self._note(line, f"{line.name} names no one, so Maui ignores it", f"write {line.name}[name]")
            return
        kind = parameters.CREDENTIAL_NAMES[line.name]
        credential = self.credentials[kind].setdefault(match[1], Credential())
        for word in match[2].split():
            pair = _PAIR.fullmatch(word)
            key = pair[1] if pair else word
            if pair and (key in _EVERY_KIND or (kind == "qos" and key in _QOS_ONLY)):
                self._key(line, credential, key, re.sub("[\"']", "", pair[2]))
                self.origins[f"{line.name}[{match[1]}] {key}"] = line
            elif key == "CLASSWEIGHT":
                self._note(line, "Maui always reads CLASSWEIGHT= on such a line as 0", "use the global CLASSWEIGHT")
            elif key in _QOS_ONLY and kind != "qos":
                self._note(line, f"only a QOS has {key}, so Maui ignores it", "move it to a QOSCFG line")
            elif key.upper() in (*_EVERY_KIND, *_QOS_ONLY):
                self._note(line, f"Maui ignores {word}", f"write {key.upper()}=value, in capitals and with no spaces")

    def _key(self, line: Line, credential: Credential, key: str, text: str) -> None:
        value: float | str = text.rstrip("&^#")
        if key in ("QDEF", "QLIST"):
            names = frozenset(re.findall(r"[^,:&^#]+", text))
            credential.qlist = names if key == "QLIST" else credential.qlist | names
            credential.qmode = "&" if "&" in text else "^" if "^" in text else ""
        if key == "QLIST":
            return
        if key == "FSTARGET":
            value, rest = syntax.real(text)
            credential.fsmode = rest[:1] if rest[:1] in "+-^%" else ""
            self._as_read(line, key, text.removesuffix(credential.fsmode), value)
        elif key not in ("QDEF", "ADEF"):
            value = self._as_read(line, key, text, (syntax.real if key == "XFTARGET" else syntax.integer)(text)[0])
        setattr(credential, key.lower(), value)
