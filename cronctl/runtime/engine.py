"""One step of the scheduler: read the store, record results, claim what is due, start it, and tidy up.

The crash windows, in order:

1. Before the claim commits, nothing has happened, and the slot is still due.
2. After it, the next start finds the open claim, ends what is left of its processes, and records it as interrupted.
3. A result commits together with its log entry, its messages and the job's cursor. The run log, the sends and the
   store's `state` all follow from the ledger, so each is simply done again.
"""

import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from cronctl.jobs.job import LiveJob
from cronctl.jobs.runs import Run, new_run_id
from cronctl.openclaw.install import StoreTaken
from cronctl.openclaw.store import StoreBusy
from cronctl.runtime import policy, results
from cronctl.runtime.board import Board
from cronctl.runtime.journal import Journal
from cronctl.runtime.ledger import Ledger, Request
from cronctl.runtime.mirror import Mirror
from cronctl.runtime.monitor import Health
from cronctl.runtime.outbox import Outbox
from cronctl.runtime.policy import DOWNTIME
from cronctl.runtime.runner import Runner
from cronctl.runtime.services import Services
from cronctl.runtime.workers import Report, Workers
from cronctl.schedule.durations import DAY, SECOND
from cronctl.system.clock import Clock

log = logging.getLogger("cronctl")
POLL = 500
"""The longest sleep, in milliseconds. It bounds how late an apply, a `run` or a clock step is noticed."""
_SAVE_WITHIN = 30 * SECOND


class Engine:
    def __init__(
        self,
        mirror: Mirror,
        ledger: Ledger,
        services: Services,
        workers: Workers,
        clock: Clock,
        *,
        on_logged: Callable[[Run], None] = lambda run: None,
        on_loaded: Callable[[list[LiveJob]], None] = lambda jobs: None,
    ) -> None:
        self.mirror, self._ledger, self._services, self._workers, self._clock = mirror, ledger, services, workers, clock
        self._on_loaded = on_loaded
        self.board = Board(ledger, services.routes)
        self.runner = Runner(ledger, services, workers, lambda: self.board, clock)
        self.outbox = Outbox(ledger, services, workers, lambda: self.board)
        self._journal = Journal(ledger, mirror.store.runs, on_logged)
        self.scheduling = True
        """Off for a `cronctl run` with no `serve`, which must start nothing else."""
        self.accepting = True
        """Off while draining."""
        self.trouble = ""
        self.tidy = False
        """Whether everything that has happened is in the run log and the store."""
        self._reports: list[Report] = []
        self._recovered = self._stale = False
        self.expected = self._awake_since = self._last_step = self._saved_at = clock()
        self._save_cost = 0
        self._next_message: int | None = None

    @property
    def idle(self) -> bool:
        return not (self.runner.running or self.outbox.sending or self._reports)

    def health(self) -> Health:
        """Safe from another thread."""
        stalled = "the scheduler's loop has stalled" if self._clock() - self._last_step > 6 * DOWNTIME else ""
        cursors = self.board.cursors
        failing = sum(
            bool(cursors[job.id].state.get("consecutiveErrors")) for job in self.mirror.jobs if job.id in cursors
        )
        return Health(
            self.trouble or self.mirror.broken or next(iter(list(self._journal.blocked.values())), stalled),
            len(self.mirror.jobs),
            len(self.runner.running),
            failing,
        )

    def step(self) -> int:
        """Returns when to step again at the latest. A failing disk pauses the work; it never ends the scheduler."""
        now = self._clock()
        self._reports += self._workers.collect()
        try:
            self._decide(now)
            wake = self._tidy_up(now)
            if self.trouble:
                log.info("the disk works again")
            self.trouble = ""
        except (OSError, sqlite3.Error) as error:
            if str(error) != self.trouble:
                log.error("cannot write: %s; nothing starts that could not be recorded", error)
            self.trouble, self.tidy, wake = str(error), False, min(self.board.next_look() or now + POLL, now + POLL)
            wake = wake if wake > now else now + POLL
        self.expected, self._last_step = wake, now
        return wake

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._ledger.transaction():
                yield
        except BaseException:
            self._stale = True
            self.runner.rolled_back()
            self.outbox.settled.clear()
            raise
        self.tidy = False
        self.outbox.committed()
        self.runner.committed()

    def _decide(self, now: int) -> None:
        self._reload(now)
        board = self.board
        if now - self.expected > DOWNTIME:
            self._awake_since = now
            board.look_again(board.ready, now)
        requests = self._ledger.requests() if self.accepting else []
        starting = self.scheduling and self.accepting
        due = starting and (at := board.next_look()) is not None and at <= now
        waiting = starting and any(self.runner.has_place(board.jobs[job_id]) for job_id in board.ready)
        if not (self._reports or requests or due or waiting or self._last_step - now > DAY):
            return
        if self.accepting:
            self.check_in_charge()
        with self._transaction():
            for report in self._reports:
                report(now)
            if self._last_step - now > DAY:
                self._rewind(now)
            if starting:
                self._claim_due(now)
            for request in requests:
                self._serve(request, now)
            self.runner.await_heartbeats(now)
        self._reports.clear()

    def check_in_charge(self) -> None:
        if self._ledger.was_removed():
            raise StoreTaken("the scheduler's files beside the store were removed while it ran", "start it again")
        self.mirror.guard.check_writable()

    def _reload(self, now: int) -> None:
        rebuilt = self._stale
        if rebuilt:
            self.board = Board(self._ledger, self._services.routes)
            self.mirror.forget()
        if (changed := self.accepting and self.mirror.refresh()) or rebuilt:
            with self._transaction():
                self.board.load(self.mirror.jobs, now)
                if not self._recovered:
                    self._rewind(now)
                    self.runner.recover(now)
                self.runner.await_heartbeats(now)
            self._recovered, self._stale = True, False
            if changed:
                self._on_loaded(self.mirror.jobs)

    def _rewind(self, now: int) -> None:
        self._awake_since, self.runner.events_changed = min(self._awake_since, now), True
        for job in self.board.jobs.values():
            cursor = self.board.cursors[job.id]
            if "at" not in job.definition["schedule"] and (moved := policy.rewound(cursor, now)) is not cursor:
                log.warning("the clock has gone back more than a day; going on from now", extra={"job": job.id})
                self.board.move(job.id, moved, now)

    def _claim_due(self, now: int) -> None:
        board = self.board
        for job_id in board.take_due(now):
            self._advance(board.jobs[job_id], now)
        for job_id in list(board.ready):
            if (attempt := board.cursors[job_id].pending) and self.runner.has_place(job := board.jobs[job_id]):
                self.runner.claim(job, attempt, new_run_id(), now)

    def _advance(self, job: LiveJob, now: int) -> None:
        cursor, running = self.board.cursors[job.id], self.runner.on_a_slot(job.id)
        cursor, passed = policy.advance(job, cursor, now, awake_since=self._awake_since, running=running)
        self.board.commit(job.id, results.passed_over(job, cursor, passed, now, self._services.routes), now)

    def _serve(self, request: Request, now: int) -> None:
        job = self.board.jobs.get(request.job_id)
        if not request.asker.lives():
            self._ledger.withdraw(request.id)
        elif job is None:
            self._ledger.answer(request.id, results.GONE)
        elif self.runner.busy(job.id):
            self._ledger.answer(request.id, results.ALREADY_RUNNING)
        elif self.runner.has_place(job):
            if request.only_if_due:
                self._advance(job, now)
            if attempt := policy.requested(self.board.cursors[job.id], now, only_if_due=request.only_if_due):
                self._ledger.take(request.id)
                self.runner.claim(job, attempt, request.id, now)
            else:
                self._ledger.answer(request.id, results.NOT_DUE)

    def _tidy_up(self, now: int) -> int:
        if not self.tidy or (self._next_message or now + 1) <= now:
            self._next_message = self.outbox.send_due(now)
        look = self.board.next_look() if self.scheduling and self.accepting else None
        wake = min(at for at in (now + POLL, look, self._next_message) if at is not None)
        if (not self.tidy or self._journal.blocked) and self._journal.write_some(now):
            self.tidy = False
            return now
        if self.tidy:
            return wake
        # Writing a large store takes a while, so it waits for a lull, and takes no more than a tenth of the time.
        waited = abs(now - self._saved_at)
        lull = waited >= 10 * self._save_cost and (look is None or look - now > 2 * self._save_cost)
        if self.board.unsaved and (lull or waited > _SAVE_WITHIN or not self.accepting):
            self._save(now)
        self.tidy = not self.board.unsaved or bool(self.mirror.broken)
        return wake if self.tidy else min(wake, now + 100)

    def _save(self, now: int) -> None:
        self.check_in_charge()
        with suppress(StoreBusy), self.mirror.store.locked(wait=0):
            began = self._clock()
            if self.mirror.refresh():
                with self._transaction():
                    self.board.load(self.mirror.jobs, now)
                self._on_loaded(self.mirror.jobs)
            if not self.mirror.broken:
                running = {job_id: run.claim.started for job_id, run in self.runner.running.items()}
                self.mirror.save(self.board, running, now)
            self._saved_at = self._clock()
            self._save_cost = min(max(0, self._saved_at - began), _SAVE_WITHIN)
