"""Cron times that behave surprisingly, or that OpenClaw gets wrong."""

from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from cronctl.schedule.cron import Cron
from cronctl.schedule.days import Days
from cronctl.schedule.durations import DAY
from cronctl.schedule.zones import instants, local, zone


class OddTime(NamedTuple):
    wall: datetime
    skipped: bool
    """Otherwise it is repeated."""


def meets_clock_change(cron: Cron, tz: str, now: int) -> OddTime | None:
    """A fixed time of this expression that the clocks skip or repeat within a year."""
    if cron.every_hour or "*" in cron.fields[2]:
        return None
    for day, odd in _odd_times(tz, now // DAY).items():
        if (found := [minute for minute in cron.minutes if minute in odd]) and day in cron.days:
            return odd[min(found)]
    return None


@lru_cache(maxsize=1024)
def _odd_times(tz: str, today: int) -> dict[date, dict[int, OddTime]]:
    where = zone(tz)
    found: dict[date, dict[int, OddTime]] = {}
    for week in range(today * DAY, (today + 371) * DAY, 7 * DAY):
        low, high = week, week + 7 * DAY
        if local(low, where).utcoffset() == local(high, where).utcoffset():
            continue
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (
                (middle, high) if local(middle, where).utcoffset() == local(low, where).utcoffset() else (low, middle)
            )
        change = local(high, where).replace(tzinfo=None, fold=0)
        for wall in (change + timedelta(minutes=step) for step in range(-120, 120)):
            if (passes := len(instants(wall, where))) != 1:
                found.setdefault(wall.date(), {})[wall.hour * 3600 + wall.minute * 60] = OddTime(wall, not passes)
    return found


def skips_march_first(days: Days) -> bool:
    """croner lets a 30 or 31 February match, then rolls it over to a day past 1 March."""
    if len(days.numbers) == 31 or 1 not in days.numbers or not {2, 3} <= set(days.months):
        return False
    return days.either or (29 not in days.numbers and not days.numbers.isdisjoint((30, 31)))
