"""Memory, file handles and disk over 100,000 runs: main-session events, their turns, and commands."""

import time

import psutil

from benchmarks.measure import header, row, serving
from benchmarks.projects import applied, write_project


def run(scratch):
    event = {"schedule": {"every": "4ms"}, "wakeMode": "next-heartbeat", "payload": {"text": "An event"}}
    jobs = {f"event-{number}": event for number in range(4)}
    jobs["command"] = {"schedule": {"every": "20ms"}, "payload": {"argv": ["echo", "done"]}}
    root = applied(
        write_project(scratch, jobs, runtime={"agent": {"command": ["echo", "noted"]}, "heartbeat": "200ms"})
    )
    header("Runs", "Memory", "Open files", "Ledger", "Run logs")
    with serving(root) as process, next(root.glob("serve-*.log")).open() as log:
        watched, runs = psutil.Process(process.pid), 0
        for goal in (10_000, 40_000, 70_000, 100_000):
            while runs < goal:
                time.sleep(0.1)
                runs += log.read().count(": ok in ")
            ledger, logs = (
                sum(path.stat().st_size for path in root.glob(f"store/{part}"))
                for part in ("*.sqlite*", "runs/*.jsonl")
            )
            handles = min(time.sleep(0.003) or watched.num_fds() for _ in range(20))
            row(
                f"{goal:,}",
                f"{watched.memory_info().rss / 2**20:.1f} MB",
                handles,
                f"{ledger / 2**20:.1f} MB",
                f"{logs / 2**20:.1f} MB",
            )
