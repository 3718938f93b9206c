"""The one place that reads the time. Everything else is handed a clock or an instant."""

import time
from collections.abc import Callable

Clock = Callable[[], int]


def now_ms() -> int:
    return time.time_ns() // 1_000_000
