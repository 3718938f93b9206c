"""Using the other cores for a large, read-only job."""

import os
import sys
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_MOST = 8


def in_shares(work: Callable[[list[T]], R], items: list[T], least: int) -> list[R]:
    """`work` on shares of at least `least` items, each in a process of its own. Only Linux forks safely."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    count = min(cores, _MOST, len(items) // least)
    if count < 2:
        return [work(items)]
    import pickle

    pipes = []
    for number in range(1, count):
        reading, writing = os.pipe()
        if (pid := os.fork()) == 0:
            try:
                with open(writing, "wb") as pipe:
                    pipe.write(pickle.dumps(work(items[number::count])))
            finally:
                os._exit(0)
        os.close(writing)
        pipes.append((pid, reading))
    results = [work(items[::count])]
    for number, (pid, reading) in enumerate(pipes, 1):
        with open(reading, "rb") as pipe:
            answer = pipe.read()
        os.waitpid(pid, 0)
        # A share that failed is done again here, where its error can be reported.
        results.append(pickle.loads(answer) if answer else work(items[number::count]))
    return results
