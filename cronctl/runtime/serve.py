"""The engine as a process: its locks, its real clock and its signals."""

import logging
import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial

from filelock import FileLock, Timeout

from cronctl.jobs.job import LiveJob
from cronctl.jobs.problems import CronctlError, plural
from cronctl.jobs.runs import new_run_id
from cronctl.jobs.tree import Json
from cronctl.openclaw.install import StoreTaken
from cronctl.runtime.engine import Engine
from cronctl.runtime.ledger import Ledger, Request
from cronctl.runtime.logs import Announcer
from cronctl.runtime.mirror import Mirror
from cronctl.runtime.monitor import Monitor
from cronctl.runtime.services import Services
from cronctl.runtime.workers import Threads
from cronctl.system import processes
from cronctl.system.clock import Clock
from cronctl.system.files import make_private_folder
from cronctl.targets.file import FileTarget

log = logging.getLogger("cronctl")
_LAST_WORDS = 10
"""Seconds that cancelled runs get to report back."""


class Loop:
    def __init__(
        self, target: FileTarget, ledger: Ledger, services: Services, clock: Clock, **hooks: Callable[..., None]
    ) -> None:
        self._threads, self._clock, self._drain = Threads(), clock, services.drain / 1000
        self.engine = Engine(Mirror(target.store, target.guard), ledger, services, self._threads, clock, **hooks)
        self._stops = 0

    def stop(self) -> None:
        """The first call drains; a second ends the runs that are still going."""
        self._stops += 1
        self._threads.wake()

    def run(self, until: Callable[[], bool] = lambda: False) -> None:
        with processes.stop_signals(self.stop):
            try:
                while not self._stops:
                    wake = self.engine.step()
                    if until():
                        break
                    self._threads.wait((wake - self._clock()) / 1000)
            except StoreTaken:
                self._wind_down()
                raise
            self._wind_down()

    def _wind_down(self) -> None:
        engine = self.engine
        engine.accepting = False
        if engine.runner.running:
            log.info("waiting up to %gs for %s", self._drain, plural(len(engine.runner.running), "run"))
        deadline = time.monotonic() + (self._drain if engine.scheduling else 0)
        while time.monotonic() < deadline + _LAST_WORDS:
            if self._stops > 1 or time.monotonic() > deadline:
                deadline = min(deadline, time.monotonic())
                engine.runner.cancel.set()
            try:
                engine.step()
                finished = engine.tidy or bool(engine.trouble)
            except StoreTaken:  # the results are in the ledger and the run log; the store is not ours to write
                finished = True
            if finished and engine.idle:
                return
            self._threads.wait(0.05)


def _lock(target: FileTarget, name: str) -> FileLock:
    make_private_folder(target.store.path.resolve().parent)
    return FileLock(target.store.beside(name), mode=0o600)


def serve(
    target: FileTarget, services: Services, clock: Clock, monitor: Monitor, on_start: Callable[[], object]
) -> None:
    target.guard.check_writable()
    with ExitStack() as stack:
        try:
            stack.enter_context(_lock(target, "serve.lock").acquire(timeout=0))
        except Timeout:
            holder = processes.holder_of(target.store.beside("serve.pid"))
            which = f" (process {holder.pid})" if holder else ""
            raise CronctlError(f"another cronctl serve is running on {target.label}{which}", "stop it first") from None
        processes.announce_holder(target.store.beside("serve.pid"))
        stack.callback(target.store.beside("serve.pid").unlink, missing_ok=True)
        engine_lock = _lock(target, "engine.lock")
        try:
            stack.enter_context(engine_lock.acquire(timeout=1))
        except Timeout:
            log.info("waiting for a cronctl run to finish")
            stack.enter_context(engine_lock)
        ledger = stack.enter_context(closing(Ledger(target.store.beside("ledger.sqlite"))))
        announcer = Announcer(services, target.label)
        loop = Loop(target, ledger, services, clock, on_logged=monitor.logged, on_loaded=announcer.loaded)
        stack.enter_context(monitor.serving(loop.engine.health))
        on_start()
        loop.run()
    log.info("stopped")


def run_now(
    target: FileTarget, job: LiveJob, services: Callable[[], Services], clock: Clock, *, only_if_due: bool
) -> Json:
    """Ask whoever runs this store to run a job. If nobody does, be that scheduler for just this one request."""
    target.guard.check_writable()
    engine_lock = _lock(target, "engine.lock")
    request = Request(new_run_id(), job.id, only_if_due, processes.Process.of(os.getpid()))
    with closing(Ledger(target.store.beside("ledger.sqlite"))) as ledger:
        answer = partial(ledger.answer_to, request.id)
        try:
            ledger.ask(request)
            while answer() is None:
                with suppress(Timeout), engine_lock.acquire(timeout=0.05):
                    return answer() or _run_alone(Loop(target, ledger, services(), clock), answer)
            return answer() or {}
        except sqlite3.Error as error:
            raise CronctlError(f"cannot write the scheduler's ledger: {error}") from None
        finally:
            with suppress(sqlite3.Error):
                ledger.withdraw(request.id)


def _run_alone(loop: Loop, answer: Callable[[], Json | None]) -> Json:
    engine = loop.engine
    engine.scheduling = False
    loop.run(until=lambda: bool(engine.trouble) or (answer() is not None and engine.idle))
    if (found := answer()) is None and engine.trouble:
        raise CronctlError(
            f"cannot write: {engine.trouble}", "if the run had started, cronctl runs will show it once this is mended"
        )
    return found or {"reason": "it was stopped before it started"}
