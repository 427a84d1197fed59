"""A scheduler in miniature, for the mirror's tests. A step that does not apply to a job's state does nothing."""

from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.base import State
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.queue_state import (
    Entry,
    Placement,
    Queue,
    Row,
    Wait,
    assemble,
)


class Site:
    def __init__(self, remembers=False):
        """One that `remembers` lists ended runs until `forget`, as Slurm does."""
        self.remembers = remembers
        self.entries, self.waiting, self.held = {}, {}, set()
        self.runs, self.ended, self.restarts = {}, {}, {}
        self.queues, self.policies = {}, {}
        self.clock = 0

    def _key(self, number, task):
        return (number, task if number in self.entries and self.entries[number].array else None)

    def submit(self, owner="alice", request=(), tasks=0, group="", project="", name="job"):
        number = len(self.entries) + 1
        self.entries[number] = Entry(str(number), name, owner, request, group, project, bool(tasks), priority=0.0)
        self.waiting[number] = set(range(1, tasks + 1)) or {None}

    def start(self, number, task=None, hosts=("n1", "n2")):
        key = _, task = self._key(number, task)
        if task in self.waiting.get(number, ()):
            self.waiting[number].remove(task)
            self.clock += 1
            name, restarts = f"{number}.{task}" if task else str(number), self.restarts.get(key, 0)
            self.runs[key] = Placement(
                name, str(number), name, State.RUNNING, task, hosts, self.clock, restarts, {}, name
            )

    def switch(self, number, task, state, **fields):
        if (key := self._key(number, task)) in self.runs:
            self.runs[key] = self.runs[key]._replace(state=state, **fields)

    def finish(self, number, task=None):
        key = self._key(number, task)
        if (run := self.runs.pop(key, None)) and self.remembers:
            self.ended[key] = run._replace(state=State.ENDED, usage={"exit_status": 0})

    def requeue(self, number, task=None):
        if self.runs.pop(key := self._key(number, task), None):
            self.waiting[number].add(key[1])
            self.restarts[key] = self.restarts.get(key, 0) + 1

    def delete(self, number):
        self.waiting.pop(number, None)
        for key in [key for key in self.runs if key[0] == number]:
            self.finish(*key)

    def hold(self, number, held=True):
        (self.held.add if held else self.held.discard)(number)

    def alter(self, number, request):
        if number in self.entries:
            self.entries[number] = self.entries[number]._replace(request=request)

    def age(self, number):
        if number in self.entries:
            self.entries[number] = self.entries[number]._replace(priority=self.entries[number].priority + 1)

    def forget(self):
        self.ended.clear()

    def _place_of(self, subject):
        return (self.queues, subject.name) if isinstance(subject, Queue) else (self.policies, subject.key)

    def define(self, subject):
        table, key = self._place_of(subject)
        table[key] = subject

    def undefine(self, subject):
        table, key = self._place_of(subject)
        table.pop(key, None)

    def rows(self):
        rows = [Row(self.entries[number], run) for (number, _), run in {**self.ended, **self.runs}.items()]
        for number, tasks in self.waiting.items():
            spans = tuple(range(task, task + 1) for task in sorted(tasks - {None}))
            wait = Wait(State.HELD if number in self.held else State.PENDING, "", spans)
            rows += [Row(self.entries[number]._replace(waiting=(wait,)))] * bool(tasks)
        return rows

    def picture(self):
        return assemble(self.rows(), list(self.queues.values()), list(self.policies.values()))
