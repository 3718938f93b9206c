"""A finished run, as a line of OpenClaw's run log. Other programs write these, so no field is taken on trust."""

import heapq
import os
from collections.abc import Iterable
from itertools import islice
from typing import Any

from cronctl.jobs.tree import Json, get
from cronctl.schedule.durations import rough_duration

Run = Json


def new_run_id() -> str:
    return os.urandom(12).hex()


def figure(run: Run, *path: str) -> int:
    value: Any = get(run, path)
    return int(value) if isinstance(value, int | float) and 0 <= value < 2e14 else 0


def started(run: Run) -> int:
    return figure(run, "runAtMs") or figure(run, "ts")


def ended(run: Run) -> int:
    return figure(run, "ts") or figure(run, "runAtMs")


def took(run: Run) -> str:
    return rough_duration(figure(run, "durationMs"))


def newest(logs: Iterable[Iterable[Run]], limit: int) -> list[Run]:
    """Each log is newest first."""
    return list(islice(heapq.merge(*logs, key=ended, reverse=True), limit))


def tokens(run: Run) -> int:
    """Some releases leave the output out of `total_tokens`, and others the cached input out of `input_tokens`."""
    parts = figure(run, "usage", "input_tokens") + figure(run, "usage", "output_tokens")
    return max(parts, figure(run, "usage", "total_tokens"))


def model_of(run: Run) -> str:
    return "/".join(str(run[key]) for key in ("provider", "model") if run.get(key))


def failure(run: Run) -> str:
    """What went wrong with the run or its delivery, if anything. A reply that was meant to be silent is no failure."""
    if run.get("status") == "error":
        return str(run.get("error") or "failed")
    return f"delivery failed: {run['deliveryError']}" if run.get("deliveryError") else ""
