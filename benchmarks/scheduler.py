"""How promptly `serve` starts work, beside APScheduler with its SQLite store; and what it costs when idle."""

import json
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime
from statistics import median

import psutil
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.background import BackgroundScheduler

from benchmarks.measure import header, row, serving
from benchmarks.projects import applied, varied, write_project

LOADED, DUE, ROUNDS, PERIOD = 10_000, 1000, 3, 30
STARTS = []


def next_burst(earliest):
    return (int(earliest) // PERIOD + 1) * PERIOD


def ours(root):
    """Timed from outside, until another process can read all the events from the disk."""
    burst = {"schedule": {"expr": f"*/{PERIOD} * * * * *", "tz": "UTC"}, "wakeMode": "next-heartbeat"}
    jobs = {f"job-{n}": burst | {"payload": {"text": f"Event {n}"}} for n in range(DUE)}
    jobs |= {f"job-{n}": {"schedule": {"every": "30d"}, "payload": {"text": "Later"}} for n in range(DUE, LOADED)}
    applied(write_project(root, jobs, runtime={"agent": {"command": ["true"]}, "heartbeat": "3650d"}))
    with serving(root), closing(sqlite3.connect(root / "store/jobs.json.ledger.sqlite")) as ledger:

        def events():
            return ledger.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()[0]

        for _ in range(ROUNDS):
            slot = next_burst(time.time() + 5)
            time.sleep(slot - time.time() - 0.5)
            before = events()
            while events() < before + DUE:
                time.sleep(0.002)
            yield time.time() - slot


def note_start():
    STARTS.append(time.time())


def theirs(root):
    root.mkdir()
    scheduler = BackgroundScheduler(
        jobstores={"default": SQLAlchemyJobStore(f"sqlite:///{root}/jobs.sqlite")}, timezone=UTC
    )
    scheduler.start(paused=True)
    for _ in range(LOADED - DUE):
        scheduler.add_job(note_start, "interval", days=30)
    first = next_burst(time.time() + 15)
    for _ in range(DUE):
        scheduler.add_job(
            note_start,
            "cron",
            second=f"*/{PERIOD}",
            start_date=datetime.fromtimestamp(first, UTC),
            misfire_grace_time=None,
        )
    assert time.time() < first
    scheduler.resume()
    for number in range(ROUNDS):
        while len(STARTS) < (number + 1) * DUE:
            time.sleep(0.05)
        yield STARTS[(number + 1) * DUE - 1] - first - number * PERIOD
    scheduler.shutdown()


def lone(root):
    """From the slot to the moment that the command itself reads the clock."""
    applied(write_project(root, {"job": {"schedule": {"every": "700ms"}, "payload": {"argv": ["date", "+%s.%N"]}}}))
    with serving(root):
        time.sleep(22)
    runs = [json.loads(line) for line in (root / "store/runs/job.jsonl").read_bytes().splitlines()]
    return [float(run["summary"]) * 1000 - run["slotMs"] for run in runs if "slotMs" in run][1:]


def idle(root):
    applied(varied(root, 20, runtime={"agent": {"model": "ollama/one"}}))
    with serving(root) as process:
        time.sleep(2)
        watched = psutil.Process(process.pid)
        before = sum(watched.cpu_times()[:2])
        time.sleep(60)
        return (sum(watched.cpu_times()[:2]) - before) / 60, watched.memory_info().rss / 2**20


def run(scratch):
    we, they = median(ours(scratch / "ours")), median(theirs(scratch / "theirs"))
    header("Work", "Result")
    row(
        f"last start of {DUE:,} due at once, {LOADED:,} loaded",
        f"{we * 1000:,.0f} ms; APScheduler {they * 1000:,.0f} ms ({they / we:.1f} times)",
    )
    late = lone(scratch / "lone")
    row(
        "a lone command's start after its slot",
        f"median {median(late):.1f} ms, worst of {len(late)} {max(late):.1f} ms",
    )
    share, megabytes = idle(scratch / "idle")
    row("idle for a minute, 20 jobs", f"{share:.2%} of a core, {megabytes:.0f} MB")
