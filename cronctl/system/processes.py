"""Telling whether a process lives, hearing signals, and ending whatever a run left behind."""

import os
import signal
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

RUN_VARIABLE = "CRONCTL_RUN_ID"
"""Every process of a run inherits this, which is how they are found after a crash or a `setsid`."""


class Process(NamedTuple):
    """Process ids are reused, so one is known by its start time too."""

    pid: int
    started: float

    @classmethod
    def of(cls, pid: int) -> "Process":
        return cls(pid, started_at(pid) or 0.0)

    def lives(self) -> bool:
        started = started_at(self.pid)
        return started is not None and abs(started - self.started) < 2


def started_at(pid: int) -> float | None:
    """In seconds since boot, which no clock step moves."""
    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else process.create_time() - psutil.boot_time()
    except (psutil.Error, OverflowError, ValueError):
        return None


def announce_holder(path: Path) -> None:
    path.write_text("{} {}\n".format(*Process.of(os.getpid())), "ascii")


def holder_of(path: Path) -> Process | None:
    """The live process that announced itself in this file. Unlike trying a lock, this writes nothing."""
    with suppress(OSError, ValueError):
        pid, started = path.read_text("ascii").split()
        if (process := Process(int(pid), float(started))).lives():
            return process
    return None


@contextmanager
def stop_signals(on_signal: Callable[[], None]) -> Iterator[None]:
    numbers = [signal.SIGTERM, signal.SIGINT] if threading.current_thread() is threading.main_thread() else []
    if numbers and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # a closed terminal, unless under nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, lambda *_: on_signal()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def kill_runs(run_ids: Collection[str], leaders: Collection[Process] = ()) -> None:
    """End every process of these runs, and return once they are gone."""
    for leader in leaders:
        if leader.lives():
            signal_group(leader.pid, signal.SIGKILL)
    deadline = time.monotonic() + 5
    while time.monotonic() < deadline:
        found = [leader.pid for leader in leaders if leader.lives()]
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get(RUN_VARIABLE) in run_ids and process.pid != os.getpid():
                    found.append(process.pid)
                    signal_group(process.pid, signal.SIGKILL)
                    process.kill()
        if not found:
            return
        time.sleep(0.01)
