"""Work in other threads. They only do; their results come back to the loop, which alone touches the ledger."""

import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

Report = Callable[[int], None]
"""What the loop does with a result, inside a transaction, given the time."""


class Workers(Protocol):
    def start(self, work: Callable[[], Report]) -> None: ...

    def report(self, report: Report) -> None:
        """Safe from any thread."""

    def collect(self) -> list[Report]: ...


class Threads:
    def __init__(self) -> None:
        self._inbox: queue.SimpleQueue[Report | None] = queue.SimpleQueue()
        self._arrived: list[Report | None] = []

    def start(self, work: Callable[[], Report]) -> None:
        threading.Thread(target=lambda: self.report(work()), daemon=True).start()

    def report(self, report: Report) -> None:
        self._inbox.put(report)

    def wake(self) -> None:
        """Safe in a signal handler too."""
        self._inbox.put(None)

    def wait(self, seconds: float) -> None:
        with suppress(queue.Empty):
            self._arrived.append(self._inbox.get(timeout=max(0, seconds)))

    def collect(self) -> list[Report]:
        arrived, self._arrived = self._arrived, []
        while not self._inbox.empty():
            arrived.append(self._inbox.get())
        return [report for report in arrived if report]
