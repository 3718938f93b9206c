"""Something to watch when a command takes more than a moment. A quick one never pays for drawing it."""

import sys
import threading
from typing import TYPE_CHECKING, Self

from cronctl.cli import output

if TYPE_CHECKING:
    from rich.progress import Progress

    from cronctl.plan.changes import Change

_PATIENCE = 1.5


class Meter:
    def __init__(self, doing: str, total: int | None = None) -> None:
        self._doing, self._total, self._done = doing, total, 0
        self._bar: Progress | None = None
        self._timer = threading.Timer(_PATIENCE, self._show)

    def __enter__(self) -> Self:
        self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        self._timer.join()
        if self._bar:
            self._bar.stop()

    def _show(self) -> None:
        if not sys.stderr.isatty():
            print(f"{self._doing}…", file=sys.stderr, flush=True)
            return
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            *([MofNCompleteColumn()] if self._total else []),
            TimeElapsedColumn(),
        )
        bar = Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=4
        )
        bar.add_task(self._doing, total=self._total, completed=self._done)
        bar.start()
        self._bar = bar

    def done(self, change: "Change") -> None:
        self._done += 1
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=self._done, description=self._doing)

    def waiting(self, reason: str) -> None:
        if self._bar:
            self._bar.update(self._bar.task_ids[0], description=f"Waiting: {reason}")
        else:
            output.note(f"{self._done} of {self._total} done; {reason}")
