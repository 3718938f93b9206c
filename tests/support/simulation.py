"""The real engine, ledger and store, on a clock that the test moves. Only the work itself is pretended."""

import heapq
from itertools import count

from cronctl import api
from cronctl.openclaw import history
from cronctl.runtime.engine import POLL, Engine
from cronctl.runtime.ledger import Ledger
from cronctl.runtime.mirror import Mirror
from cronctl.runtime.results import Outcome
from cronctl.runtime.services import Services


class Pretence(Services):
    def perform(self, task, watch):
        simulation = self.simulation
        simulation.started.append((task.job.id, simulation.now))
        simulation.tasks.append(task)
        outcome, simulation.takes = simulation.behave(task)
        return outcome

    def send(self, message):
        self.simulation.sent.append((message, self.simulation.now))
        self.simulation.takes = 0
        return self.simulation.deliver(message)


def succeeds(task):
    text = task.job.definition["payload"].get("text", "done")
    return Outcome("ok", text, text), 0


def fails(task):
    return Outcome("error", error="it broke"), 0


class Simulation:
    def __init__(self, project, now):
        self.project, self.now = project, now
        self.behave, self.deliver = succeeds, lambda message: None
        self.started, self.tasks, self.sent, self.logged = [], [], [], []
        self.ledger, self._order = None, count()
        project.apply_at(now)
        self.restart()

    def restart(self):
        """As after a kill: runs under way are never heard of again."""
        if self.ledger:
            self.ledger.close()
        workspace = api.load(self.project.root)
        self.store = workspace.target.store
        self.store.path.parent.mkdir(exist_ok=True)
        self.ledger = Ledger(self.store.beside("ledger.sqlite"))
        services = Pretence(workspace.config, {})
        services.simulation, self._due = self, []
        mirror = Mirror(self.store, workspace.target.guard)
        self.engine = Engine(mirror, self.ledger, services, self, lambda: self.now, on_logged=self.logged.append)

    def start(self, work):
        actual = self.now
        # The work reads the clock when it ends, so the clock is put there for the moment.
        self.engine.runner._clock = lambda: self.now + self.takes
        report = work()
        self.engine.runner._clock = lambda: self.now
        heapq.heappush(self._due, (actual + self.takes, next(self._order), report))

    def collect(self):
        return [heapq.heappop(self._due)[2] for _ in range(sum(at <= self.now for at, _, _ in self._due))]

    def run_for(self, span):
        """Awake throughout. Polls that could find nothing are left out."""
        end, engine = self.now + span, self.engine
        while True:
            wake = engine.step()
            if wake - self.now >= POLL:
                soonest = [
                    engine.board.next_look(),
                    *(m.due for m in [self.ledger.next_message()] if m and m.due > self.now),
                ]
                wake = min(filter(None, [*soonest, end + 1]))
            wake = max(self.now, min([wake, *(at for at, _, _ in self._due)]))
            self.now = engine.expected = min(wake, end)
            if wake > end:
                return self

    def sleep_for(self, span):
        self.now += span
        return self

    def times(self, job_id, since=0):
        return [at - since for started, at in self.started if started == job_id]

    def runs(self, job_id):
        return list(history.recent(history.log_path(self.store.runs, job_id)))[::-1]

    def passed(self, job_id):
        return [(run["skipped"]["reason"], run["skipped"]["count"]) for run in self.runs(job_id) if "skipped" in run]

    def alerts(self):
        return [message.text for message, _ in self.sent if message.kind == "alert"]
