# SPDX-License-Identifier: GPL-3.0-or-later
"""The compute hosts of one run: who they are, which may be touched, and which have failed.

A workflow calls `use(scheduler)` first. It takes its hosts from `select` or `machines`, which give each machine once
and under the scheduler's name, and then calls `ask`. Powered-down hosts are never called. A host that is known to be
down is tried briefly, and its silence is a failure only if the workflow has said that it `require`s that host.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ..decide.runs import Run
from ..errors import HostError, SchedulerError, UnreachableError, UsageError
from ..hostlist import fold, natural
from ..node.commands import Command
from .head import Head
from .resolver import Host, HostState, Node, Resolver
from .router import Router
from .transports.base import Request, Transport, call_all, check_time
from .transports.failures import LoginRefusedError, NotAdmittedError
from .transports.sessions import is_this_host

if TYPE_CHECKING:
    from .guest import Access

DEADLINE = 30
FANOUT = 64
_ACTIVITIES = {"survey": "surveying", "wait_for_exit": "letting the job use its notice", "reap": "ending processes"}
# These are never sent twice: a call that failed may have sent signals, of which a second reply would say nothing.
_SIGNALLING = ("reap", "interrupt")


class NodeSource(Protocol):
    """What a fleet needs of a scheduler."""

    @property
    def head(self) -> Head: ...

    @property
    def node_commands(self) -> Sequence[Command]: ...

    def nodes(self) -> list[Node]: ...

    def access(self, ending: Collection[Run] = ()) -> Access: ...


class Selected(NamedTuple):
    """Some named hosts, sorted out."""

    hosts: list[str]  # the scheduler's, within the limit
    excluded: list[str]  # the scheduler's, outside the limit
    foreign: list[str]  # not the scheduler's


class Fleet:
    """`may_signal`, `address` and `entries` are an inventory's answers, each about one name or address."""

    def __init__(
        self,
        transport: Transport,
        deadline: float = DEADLINE,
        fanout: int = FANOUT,
        may_signal: Callable[[str], bool] = lambda host: True,
        progress: Callable[[str], None] = lambda activity: None,
        address: Callable[[str], str] = lambda name: name,
        entries: Callable[[str], Sequence[str]] = lambda spelling: (),
    ) -> None:
        if deadline <= 0 or fanout < 1:
            raise UsageError("the deadline and the fan-out must be above zero")
        check_time("deadline", deadline)
        self.transport = transport
        self.deadline = deadline
        self.fanout = fanout
        self.progress = progress
        self.address = address
        self._is_within_limit = may_signal
        self._entries = entries
        self._router: Transport = Router(transport, self.host)
        self._scheduler: NodeSource | None = None
        self._resolver: Resolver | None = None
        self._has_every_node = False
        self._answered: set[str] = set()
        self.required: set[str] = set()
        self.asked: set[str] = set()
        self.failures: dict[str, HostError] = {}
        self.down: dict[str, HostError] = {}  # known to be down, silent, and not required
        self.off: set[str] = set()
        self.closed: set[str] = set()  # to a user who only looks, because she has no job there
        self._is_open: Callable[[str], bool] = lambda host: True
        # Given a round's failures, the hosts to which there is now another way.
        self._fall_back: Callable[[Mapping[str, HostError]], list[str]] = lambda failures: []
        # To an ordinary user these are how the site is meant to work, and must not keep her from deleting her job.
        self.site_rules: tuple[type[HostError], ...] = (NotAdmittedError,)
        self.was_refused = False  # some host refused our login

    # Who is who

    def use(self, scheduler: NodeSource) -> None:
        """Take the hosts' whereabouts from this scheduler. It is asked beside its next command, at no extra wait."""
        if scheduler is self._scheduler:  # a front has chosen hosts before its workflow began
            return
        self._scheduler, self._resolver, self._has_every_node = scheduler, None, False
        scheduler.head.run_ahead(scheduler.node_commands)

    def host(self, spelling: str) -> Host:
        """The machine that goes by this name or address."""
        if self._resolver is None:
            self._resolver = Resolver((), self._entries)
            if self._scheduler and self._scheduler.node_commands:
                try:
                    self._every_node()
                except SchedulerError as error:
                    self._scheduler.head.note(f"{error}. Hosts were reached by the scheduler's names for them.")
        return self._resolver.host(spelling)

    def _every_node(self) -> Resolver:
        if self._resolver is None or not self._has_every_node:
            scheduler = self._in_use()
            self._resolver = Resolver(scheduler.nodes(), self._entries, scheduler.head.facts.hostname)
            self._has_every_node = True
        return self._resolver

    def _in_use(self) -> NodeSource:
        if self._scheduler is None:
            raise RuntimeError("Fleet.use has not been called")
        return self._scheduler

    def machines(self, spellings: Iterable[str]) -> list[str]:
        """The scheduler's names for these hosts, in the same order, and each machine once."""
        return list(dict.fromkeys(self.host(spelling).name for spelling in spellings))

    def everywhere(self) -> list[str]:
        """All of the scheduler's machines, whatever their state."""
        return self._every_node().names()

    def select(self, named: Iterable[str] | None) -> Selected:
        """Sort out the hosts that a person or an inventory named, in any spelling. None means all."""
        resolver = self._every_node()
        known, foreign = [], []
        for spelling in resolver.names() if named is None else named:
            if host := resolver.find(spelling) or resolver.find(self.address(spelling)):
                known.append(host.name)
            else:
                foreign.append(spelling)
        selected = Selected([], [], foreign)
        for name in dict.fromkeys(known):
            (selected.hosts if self.may_signal(name) else selected.excluded).append(name)
        return selected

    def may_signal(self, name: str) -> bool:
        """Whether the host is within the limit. If the inventory has it under several names, all of them must be."""
        host = self.host(name)
        if not any(map(self._is_within_limit, [host.listed_as] if host.listed_as else host.spellings)):
            return False
        return all(self._is_within_limit(each) or not self._entries(each) for each in host.spellings)

    # Calling

    def only_look(self, beyond_jobs: bool = False) -> None:
        """This run changes nothing, so an ordinary user's logins must not either. The module `guest` says how.

        A search for leftovers has to go `beyond_jobs`: to hosts that may refuse her because she has no job there.
        """
        self._go_as_guest((), beyond_jobs)

    def spare_other_jobs(self, ending: Collection[Run] = ()) -> None:
        """An ordinary user's logins must cost her jobs nothing, but for those that this run is `ending`."""
        self._go_as_guest(ending, beyond_jobs=True)

    def _go_as_guest(self, ending: Collection[Run], beyond_jobs: bool) -> None:
        head = self._in_use().head
        if head.facts.uid == 0:
            return
        from .guest import Guest

        access = self._in_use().access(ending)
        through_jobs: dict[str, Sequence[str]] = {}
        for node, words in access.through_jobs.items():
            name = self.host(node).name
            if not self._is_here(name):
                through_jobs[name] = words or through_jobs.get(name, ())
        guest = Guest(self._router, through_jobs, head, self.transport.python or head.facts.settings["python"])
        self._router = guest
        if beyond_jobs:
            self._fall_back = lambda failures: guest.fall_back(failures, lambda: self._hosts_with_jobs(ending))
        elif access.needs_a_job:
            self._is_open = lambda host: host in through_jobs or self._is_here(host)

    def _hosts_with_jobs(self, ending: Collection[Run]) -> set[str]:
        return set(self.machines(self._in_use().access(ending).through_jobs))

    def _is_here(self, name: str) -> bool:
        return is_this_host(self.host(name).routes[0])

    def require(self, hosts: Iterable[str]) -> None:
        """A job ran on these hosts, so being down is no excuse for them."""
        self.required.update(hosts)
        for host in self.required & self.down.keys():
            self.asked.add(host)
            self.failures[host] = self.down.pop(host)

    def ask(
        self, requests: Mapping[str, Request], working: float = 0, receive: Callable[[str, Any], Any] | None = None
    ) -> dict[str, Any]:
        """The replies of the hosts that answer. One that has failed is not asked again, so it costs one deadline.

        `working` is how long the request itself may rightly take.
        """
        self.off.update(host for host in requests if self.host(host).state is HostState.OFF)
        self.closed.update(host for host in requests if host not in self.off and not self._is_open(host))
        left_out = self.off.union(self.closed, self.failures, self.down)
        requests = {host: request for host, request in requests.items() if host not in left_out}
        self.asked.update(requests)
        operation = str(next(iter(requests.values()), {}).get("operation"))
        activity = _ACTIVITIES.get(operation, "asking")

        def tell(done: int) -> None:
            self.progress(f"{activity}: {done} of {len(requests)} hosts")

        tell(0)
        replies, failures = call_all(self._router, requests, self.deadline + working, self.fanout, receive, tell)
        again = {host: requests[host] for host in self._fall_back(failures)}
        if again and operation not in _SIGNALLING:
            more, failed_again = call_all(self._router, again, self.deadline + working, self.fanout, receive, tell)
            replies.update(more)
            failures = {host: error for host, error in {**failures, **failed_again}.items() if host not in more}
        self.progress("")
        for host, error in failures.items():
            self._record(host, error)
        self._answered.update(replies)
        return replies

    def _record(self, host: str, error: HostError) -> None:
        self.was_refused |= isinstance(error, LoginRefusedError)
        is_needed = host in self.required or host in self._answered
        if self.host(host).state is HostState.DOWN and not is_needed:
            self.asked.discard(host)
            self.down[host] = error
        elif isinstance(error, self.site_rules) and self._scheduler and self._scheduler.head.facts.uid != 0:
            self.failures[host] = HostError(host, error.cause)
        else:
            self.failures[host] = error

    def disown(self, hosts: Iterable[str]) -> list[HostError]:
        """Leave hosts that were only read for evidence out of the coverage, and return their failures."""
        hosts = sorted(hosts)
        self.asked.difference_update(hosts)
        return [self.failures.pop(host) for host in hosts if host in self.failures]

    # Reporting

    def coverage(self, excluded: Iterable[str] = ()) -> dict[str, list[str]]:
        """A result's `hosts`."""
        unreachable = {host for host, error in self.failures.items() if isinstance(error, UnreachableError)}
        groups = {
            "asked": self.asked,
            "reached": self.asked - self.failures.keys(),
            "unreachable": unreachable,
            "failed": self.failures.keys() - unreachable,
            "excluded": self.closed.union(excluded),
            "down": set(self.down),
            "off": self.off,
        }
        return {name: sorted(hosts, key=natural) for name, hosts in groups.items()}

    def notes(self) -> list[str]:
        """The hosts that were not looked at, though that is no failure."""
        by_reason: dict[str, list[str]] = {}
        for host in sorted(self.down, key=natural):
            by_reason.setdefault(self.host(host).reason or "no reason given", []).append(host)
        notes = [f"{fold(hosts)}: known to be down ({reason}), and not checked." for reason, hosts in by_reason.items()]
        if self.off:
            notes.append(f"{fold(self.off)}: powered down, and skipped.")
        if self.closed:
            notes.append(f"{fold(self.closed)}: you have no job there, so only root can look.")
        return notes
