# SPDX-License-Identifier: GPL-3.0-or-later
"""From a request to a report. The command line, the module and `why` all start here."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from ..errors import JobwardenError, UsageError
from ..hosts.head import Head
from ..node import storage
from ..schedulers import choose
from ..schedulers.base import Scheduler
from ..schedulers.gridengine import GridEngine, urgency
from ..schedulers.slurm import Slurm, sprio
from . import explain, gridengine, spelling, tables
from .maui import model as maui
from .maui import texts as maui_texts
from .model import Change, Model
from .report import Report
from .slurm import model as slurm
from .snapshot import Snapshot

MODELS: dict[str, type[Model]] = {model.name: model for model in (maui.Maui, slurm.Slurm, gridengine.GridEngine)}
TEXTS = ("table", "csv", "diagnose", "settings")

_SUMMARY_JOBS = 20
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


class Request(NamedTuple):
    scheduler: str | None = None
    model: str | None = None
    snapshot: str | None = None
    config: str | None = None
    stats_dir: str | None = None
    save: str | None = None
    set: Mapping[str, str] = {}
    try_config: str | None = None
    at: str | None = None
    explain: Sequence[str] = ()
    top: int | None = None
    format: str | None = None
    owner: str | None = None

    @property
    def is_what_if(self) -> bool:
        return bool(self.set or self.try_config or self.at)


def live_model(scheduler: Scheduler) -> Model:
    """A scheduler's own priorities. `.current()` is the order: see `Ranking.row_of` and `Ranking.places`."""
    snapshot = _observe(Request(), scheduler)
    return MODELS[snapshot.model](snapshot)


def analyse(request: Request) -> Report:
    """Rank the queue as it is, or as it would be."""
    _check(request)
    snapshot = _snapshot(request)
    if request.format == "diagnose" and snapshot.model != "maui":
        raise UsageError("the diagnose format is Maui's; add --model maui --config FILE, or choose another")
    model = MODELS[snapshot.model](snapshot)
    ranking, before, what_if, later = model.current(), None, None, 0.0
    if request.is_what_if:
        later = _later(request.at, model.now) if request.at else 0
        model = model.changed(Change(request.try_config or "", request.set))
        before, ranking = ranking, model.predict(later if request.at else None)
        at = model.now + later if request.at else None
        what_if = {"config": request.try_config, "set": dict(request.set), "at": at, "held_still": model.held_still}
    pair = request.explain
    explanation = explain.compare(model, ranking, (pair[0], pair[1]), later) if pair else None
    report = Report(model, ranking, before, what_if, explanation, request.top, request.owner)
    if request.snapshot:
        report.findings += spelling.of_snapshot(snapshot)
    if request.save:
        snapshot.save(request.save)
    return report


def _check(request: Request) -> None:
    if len(request.explain) not in (0, 2):
        raise UsageError("an explanation takes two job ids")
    if request.top is not None and request.top < 0:
        raise UsageError(f"top is {request.top}; it is the number of jobs to list")
    if request.owner == "":
        raise UsageError("the owner is empty")
    if request.save:
        storage.check_destination(request.save)


def text(report: Report, name: str) -> str:
    """The report in one of TEXTS."""
    if name == "diagnose" and isinstance(report.model, maui.Maui):
        at = report.what_if and report.what_if["at"]
        return maui_texts.diagnose(report.model.formula(at - report.model.now if at else 0), report.selected)
    if name == "settings":
        return report.model.listing()
    return tables.spreadsheet(report) if name == "csv" else "\n".join(tables.lines(report)) + "\n"


def result(report: Report, name: str | None) -> dict[str, Any]:
    """What the module returns and --json prints. A format that was asked for comes with it."""
    return {**_overview(report, name), "jobs": report.jobs()}


def result_as_json(report: Report, name: str | None) -> Iterator[str]:
    yield json.dumps(_overview(report, name))[:-1] + ', "jobs": '
    yield from report.jobs_as_json()
    yield "}\n"


def _overview(report: Report, name: str | None) -> dict[str, Any]:
    found = {**report.overview(), "summary": "\n".join(tables.lines(report, report.top or _SUMMARY_JOBS))}
    return {**found, "text": text(report, name)} if name in TEXTS else found


def _snapshot(request: Request) -> Snapshot:
    if request.snapshot:
        snapshot = Snapshot.load(request.snapshot)
        if snapshot.model not in MODELS or request.model not in (None, snapshot.model):
            wanted = request.model or " or ".join(MODELS)
            raise UsageError(f"{request.snapshot} is a snapshot for the {snapshot.model} model, not for {wanted}")
        return _with_maui_files(request, snapshot)
    if request.format == "settings" and request.config and not request.save:  # no queue is needed for that
        return _with_maui_files(request, Snapshot({"now": int(time.time()), "cluster": {}, "jobs": []}, request.config))
    native = request.model if request.model != "maui" and request.scheduler in (None, "auto") else None
    return _observe(request, choose(Head(), native or request.scheduler))


def _observe(request: Request, scheduler: Scheduler) -> Snapshot:
    model = request.model or (scheduler.name if scheduler.name in MODELS and not request.config else "maui")
    thorough = request.is_what_if or bool(request.save or request.explain)
    source = f"the {scheduler.name} queue"
    if model == "maui":
        config = request.config or maui.find_config()
        if not config:
            raise UsageError(f"no maui.cfg was found to rank {source} by. Name one with --config, or set MAUIHOMEDIR.")
        request = request._replace(config=config)
        policy = maui.policy_of(Snapshot(maui.config_files(config), config))
        from .maui import queue

        document = queue.observe(scheduler, policy)
    elif model == "slurm" and isinstance(scheduler, Slurm):
        document = sprio.observe(scheduler, thorough)
    elif model == "gridengine" and isinstance(scheduler, GridEngine):
        document = urgency.observe(scheduler, thorough)
    else:
        raise UsageError(f"the {model} model needs that scheduler's own queue, not {source}; only maui works on any")
    return _with_maui_files(request, Snapshot(document, source))


def _with_maui_files(request: Request, snapshot: Snapshot) -> Snapshot:
    """Files that are named take the place of those that a snapshot holds."""
    if snapshot.model != "maui":
        if request.config or request.stats_dir:
            raise UsageError(
                f"--config and --stats-dir are Maui's; to try another {snapshot.model} file use --try-config"
            )
        return snapshot
    if request.config:
        snapshot = snapshot.having(**maui.config_files(request.config))
    elif "maui_cfg" not in snapshot.document:
        raise UsageError(f"{snapshot.source} holds no Maui settings; name a maui.cfg with --config")
    directory = request.stats_dir
    if request.config and not directory and "fairshare_files" not in snapshot.document:
        directory = os.path.join(os.path.dirname(request.config), maui.policy_of(snapshot).statistics)
    if directory:
        snapshot = snapshot.having(**maui.statistics_files(snapshot, directory, must_exist=bool(request.stats_dir)))
    return snapshot


def _later(when: str, now: float) -> float:
    """Seconds from the snapshot to `+90m`, to a date and time, or to an epoch."""
    if re.fullmatch(r"\+?(?:\d{1,9}(?:\.\d+)?[smhdw])+", when, re.ASCII):
        return int(sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(r"([\d.]+)(\w)", when)))
    try:
        is_epoch = re.fullmatch(r"\d{9,11}", when, re.ASCII)
        later = (int(when) if is_epoch else int(datetime.fromisoformat(when.replace("Z", "+00:00")).timestamp())) - now
    except (ValueError, OverflowError):
        raise UsageError(f"{when!r} is not a time; write +90m, +1d12h, 2030-01-31T09:00 or an epoch") from None
    if later < 0:
        raise JobwardenError(f"{when} is before the queue was read, at {tables.moment(now)}; only later can be told")
    return later
