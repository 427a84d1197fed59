import gc
import json
from typing import NamedTuple

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.cli.main import main

from tests.unit.priority.queues import NOW


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def result(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def jobs(self):
        return {job["id"]: job for job in self.result["jobs"]}


@pytest.fixture
def priority(capsys, tmp_path, monkeypatch):
    """Run `jobwarden priority` in a scratch directory."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main(["priority", *map(str, arguments)])
        finally:
            gc.enable()
        return Done(status, *capsys.readouterr())

    return run


@pytest.fixture
def maui(priority, tmp_path):
    """Run the offline form on a maui.cfg, jobs and FS files."""

    def run(config, jobs, *arguments, files=None, **snapshot):
        (tmp_path / "maui.cfg").write_bytes(config if isinstance(config, bytes) else config.encode())
        (tmp_path / "stats").mkdir(exist_ok=True)
        for name, text in (files or {}).items():
            (tmp_path / "stats" / name).write_bytes(text.encode())
        snapshot = {"now": NOW, "cluster": {"procs": 64}, "jobs": jobs, **snapshot}
        (tmp_path / "queue.json").write_text(json.dumps(snapshot))
        offline = ("--model", "maui", "--config", "maui.cfg", "--stats-dir", "stats", "--snapshot", "queue.json")
        return priority(*offline, *arguments)

    return run
