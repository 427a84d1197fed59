"""A head and three nodes in this process, each with a log directory of its own."""

import json
import os
import time
from types import SimpleNamespace

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.fleet import Fleet
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.guest import Access
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.head import Head
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.resolver import Node
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.transports.base import InProcess
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import audit, settings, storage


class Site(InProcess):
    python = None

    def __init__(self, directory):
        self.directory, self.here, self.settings = directory, "head", {}
        self.failures, self.called, self.sent, self.access = {}, [], 0, Access({})

    def load(self):
        own = {"log_dir": str(self.logs(self.here)), "state_dir": str(self.directory / "state" / self.here)}
        return {**settings.DEFAULTS, **own, **self.settings}

    def logs(self, host):
        return self.directory / "logs" / host

    def call(self, host, request, deadline):
        if request["operation"].startswith("log_"):
            self.called.append(host)
        if host in self.failures:
            raise self.failures[host]
        self.here = host
        reply = json.loads(json.dumps(super().call(host, json.loads(json.dumps(request)), deadline)))
        if request["operation"].startswith("log_"):
            self.sent += len(reply["found"])
        return reply

    def log(self, host, log, /, *entries, **shared):
        """An entry's `ago` is its age in seconds."""
        self.here, entries = host, [{**shared, **entry} for entry in entries]
        for entry in entries:
            entry["time"] = audit.timestamp(self.now - entry.pop("ago", 0))
        audit.append(log, entries)

    def ask(self, view, options, uid=0):
        head = Head(self, "head")
        head.facts = head.facts._replace(uid=uid)
        nodes = [Node("node1"), Node("node2"), Node("gpu3", hostname="node3")]
        scheduler = SimpleNamespace(
            head=head, node_commands=["sinfo"], nodes=lambda: nodes, access=lambda _: self.access
        )
        return view(options, scheduler, Fleet(self, fanout=1))


@pytest.fixture
def site(tmp_path, monkeypatch):
    if os.geteuid() != 0:
        pytest.skip("only root's files are believed, and only root can give a file to a user")
    site = Site(tmp_path)
    site.now = int(time.time())
    monkeypatch.setattr(settings, "load", site.load)
    monkeypatch.setattr(storage, "USER_DIRECTORIES", f"{tmp_path}/user-")
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(nodename=site.here))
    return site
