"""The engine as a process: its locks, its real clock and its signals."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial

from filelock import FileLock, Timeout

from cronctl.jobs.job import LiveJob
from cronctl.jobs.problems import CronctlError, plural
from cronctl.jobs.tree import Json
from cronctl.openclaw.install import StoreTaken
from cronctl.runtime.engine import Engine
from cronctl.runtime.ledger import Ledger, Request
from cronctl.runtime.logs import Announcer
from cronctl.runtime.mirror import Mirror
from cronctl.runtime.monitor import Monitor
from cronctl.runtime.runner import new_run_id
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
            with suppress(StoreTaken):  # the results are in the ledger and the run log; the store is not ours to write
                engine.step()
            if engine.idle and (engine.tidy or engine.trouble or engine.mirror.guard.taken()):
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
        ledger.ask(request)
        answer = partial(ledger.answer_to, request.id)
        try:
            while answer() is None:
                with suppress(Timeout), engine_lock.acquire(timeout=0.05):
                    return answer() or _run_alone(Loop(target, ledger, services(), clock), answer)
            return answer() or {}
        finally:
            ledger.withdraw(request.id)


def _run_alone(loop: Loop, answer: Callable[[], Json | None]) -> Json:
    engine = loop.engine
    engine.scheduling = False
    loop.run(until=lambda: bool(engine.trouble) or (answer() is not None and engine.idle))
    return answer() or {"reason": engine.trouble or "it was stopped before it started"}
