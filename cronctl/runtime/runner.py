"""One run's way through the ledger: claimed, started, and concluded."""

import logging
import threading
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from cronctl.jobs.job import LiveJob
from cronctl.runtime import results, sessions
from cronctl.runtime.board import Board
from cronctl.runtime.ledger import Ledger
from cronctl.runtime.policy import Attempt, Cursor
from cronctl.runtime.results import INTERRUPTED, Claim, Outcome, agent_of
from cronctl.runtime.services import Services, Task
from cronctl.runtime.workers import Report, Workers
from cronctl.system import commands, processes
from cronctl.system.clock import Clock

log = logging.getLogger("cronctl")


class Running(NamedTuple):
    claim: Claim
    task: Task


class Runner:
    def __init__(
        self, ledger: Ledger, services: Services, workers: Workers, board: Callable[[], Board], clock: Clock
    ) -> None:
        self._ledger, self._services, self._workers, self._board, self._clock = ledger, services, workers, board, clock
        self.cancel = threading.Event()
        self.running: dict[str, Running] = {}
        self.claimed: dict[str, Running] = {}
        """Runs that the open transaction claims. They start only once it has committed."""
        self.settled: set[str] = set()
        """Runs that the open transaction concludes."""
        self.events_changed = True

    def busy(self, job_id: str) -> bool:
        return job_id in self.claimed or (job_id in self.running and job_id not in self.settled)

    def on_a_slot(self, job_id: str) -> bool:
        """A manual run does not count: a slot that comes during one waits for it."""
        return self.busy(job_id) and (self.claimed.get(job_id) or self.running[job_id]).claim.attempt.number > 0

    def _under_way(self) -> list[Running]:
        return [*self.claimed.values(), *(run for job_id, run in self.running.items() if job_id not in self.settled)]

    def full(self) -> bool:
        return len(self.claimed) + len(self.running) - len(self.settled) >= self._services.concurrency

    def has_place(self, job: LiveJob) -> bool:
        if self.busy(job.id):
            return False
        if sessions.only_queues(job):
            return True
        if self.full():
            return False
        name = sessions.conversation_of(job)
        return name is None or all(sessions.conversation_of(run.task.job) != name for run in self._under_way())

    def claim(self, job: LiveJob, attempt: Attempt, run_id: str, now: int) -> None:
        board = self._board()
        cursor = board.cursors[job.id]
        cursor = cursor._replace(pending=None) if attempt.number else cursor
        claim = Claim(run_id, job.id, attempt, cursor.schedule, max(now, self._clock()))
        if sessions.only_queues(job):
            # The whole run is a row in the ledger, so it is claimed, done and recorded in this one transaction.
            outcome = self._services.perform(Task(job), commands.Watch(run_id, self.cancel))
            if outcome.status == "ok":
                self._ledger.queue_event(agent_of(job), job.id, outcome.text)
                self.events_changed = True
            board.commit(
                job.id, results.conclude(job, cursor, claim, outcome, claim.started, self._services.routes), now
            )
            return
        board.move(job.id, cursor, now)
        events = self._ledger.take_events(agent_of(job), run_id) if sessions.takes_events(job) else []
        if sessions.is_heartbeat(job) and not events:  # a turn that woke the agent has taken them already
            return
        name = sessions.conversation_of(job)
        task = Task(job, sessions.prompt_of(job, events), self._ledger.conversation(name) if name else ())
        self._ledger.claim(claim, task.prompt if name else "")
        self.claimed[job.id] = Running(claim, task)

    def await_heartbeats(self, now: int) -> None:
        board = self._board()
        for agent_id in self._ledger.agents_with_events() if self.events_changed else ():
            job = board.heartbeat(agent_id, now)
            if not self.busy(job.id):
                board.move(
                    job.id, sessions.awaiting_heartbeat(board.cursors[job.id], self._services.heartbeat, now), now
                )
        self.events_changed = False

    def committed(self) -> None:
        for job_id in self.settled:
            self.running.pop(job_id, None)
        claimed, self.claimed, self.settled = self.claimed, {}, set()
        self.running |= claimed
        for run in claimed.values():
            self._workers.start(partial(self._perform, run))

    def rolled_back(self) -> None:
        self.claimed, self.settled, self.events_changed = {}, set(), True

    def _perform(self, run: Running) -> Report:
        claim = run.claim

        def on_start(process: processes.Process) -> None:
            self._workers.report(lambda now: self._ledger.note_process(claim.job_id, process))

        log.debug("started, attempt %d", claim.attempt.number, extra={"job": claim.job_id})
        outcome = self._services.perform(run.task, commands.Watch(claim.run_id, self.cancel, on_start))
        return partial(self._finish, run, outcome, self._clock())

    def _finish(self, run: Running, outcome: Outcome, ended: int, now: int) -> None:
        self._conclude(run.claim, run.task.job, run.task.prompt, outcome, ended)
        self.settled.add(run.claim.job_id)

    def _conclude(self, claim: Claim, ran: LiveJob, prompt: str, outcome: Outcome, now: int) -> None:
        board = self._board()
        self._ledger.release(claim.job_id)
        if sessions.takes_events(ran):
            self._ledger.settle_events(claim.run_id, put_back=outcome.status == "error")
            self.events_changed = True
        if name := sessions.conversation_of(ran):
            self._ledger.set_conversation(name, sessions.remembered(self._ledger.conversation(name), prompt, outcome))
        # A job that was deleted while it ran still delivers its reply, but has no future.
        job = board.jobs.get(ran.id) or ran._replace(stopped=True)
        cursor = board.cursors.get(ran.id) or Cursor("", now)
        board.commit(ran.id, results.conclude(job, cursor, claim, outcome, now, self._services.routes), now)

    def recover(self, now: int) -> None:
        """Close the claims of a scheduler that died, after ending whatever it left running."""
        left = [found for found in self._ledger.open_claims() if found.claim.job_id not in self.running]
        if left:
            processes.kill_runs(
                {found.claim.run_id for found in left}, [found.process for found in left if found.process]
            )
        for claim, prompt, _ in left:
            if job := self._board().jobs.get(claim.job_id):
                self._conclude(claim, job, prompt, INTERRUPTED, now)
            else:
                self._ledger.release(claim.job_id)
                self._ledger.settle_events(claim.run_id, put_back=False)
                self._ledger.log([results.run_entry(claim, INTERRUPTED, now)])
