"""A schedule's slots: the instants at which a job is due."""

import hashlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from itertools import islice, pairwise
from typing import Any, NamedTuple, Protocol

from cronctl.schedule.cron import Cron, default_stagger, parse_cron
from cronctl.schedule.days import Days
from cronctl.schedule.durations import DAY
from cronctl.schedule.instants import LATEST, parse_instant
from cronctl.schedule.zones import first_instant, instants, local, zone

_ONE_DAY = timedelta(days=1)


class Slots(Protocol):
    def after(self, ms: int) -> int | None:
        """The first slot strictly later than `ms`."""

    def between(self, after: int, through: int) -> int:
        """How many slots are later than `after` and no later than `through`."""


class Once(NamedTuple):
    at: int | None
    """None for a schedule that waits for an event, not a time."""

    def after(self, ms: int) -> int | None:
        return self.at if self.at is not None and self.at > ms else None

    def between(self, after: int, through: int) -> int:
        return int(self.at is not None and after < self.at <= through)


class Interval(NamedTuple):
    every: int
    anchor: int

    def after(self, ms: int) -> int | None:
        slot = self.anchor + self._through(ms) * self.every
        return slot if slot < LATEST else None

    def between(self, after: int, through: int) -> int:
        return max(0, self._through(through) - self._through(after))

    def _through(self, ms: int) -> int:
        return max(0, (ms - self.anchor) // self.every + 1)


class Calendar(NamedTuple):
    cron: Cron
    where: tzinfo
    delay: int = 0

    def after(self, ms: int) -> int | None:
        second = (ms - self.delay) // 1000
        for base, minutes in self._days(second):
            whole, part = divmod(_rank(second - base, minutes, self.cron.seconds), len(self.cron.seconds))
            if whole < len(minutes):
                return (base + minutes[whole] + self.cron.seconds[part]) * 1000 + self.delay
        return None

    def between(self, after: int, through: int) -> int:
        first, last = (after - self.delay) // 1000, (through - self.delay) // 1000
        seconds, count = self.cron.seconds, 0
        for base, minutes in self._days(first):
            if base > last:
                break
            if first < base and base + 90_000 < last:
                count += len(minutes) * len(seconds)
            else:
                count += _rank(last - base, minutes, seconds) - _rank(first - base, minutes, seconds)
        return max(0, count)

    def _days(self, second: int) -> Iterator[tuple[int, tuple[int, ...]]]:
        """For each day with slots, its first instant and its matching minutes as seconds since then."""
        done = None
        for day in self.cron.days.since(local(second * 1000, self.where).date() - _ONE_DAY):
            start, steady = _day_start(day, self.where)
            if steady:
                yield start, self.cron.minutes
                continue
            # A gap just before midnight moves a time into the next day, which need not match by itself.
            for window in (day, day + _ONE_DAY):
                if window != done and (window == day or window not in self.cron.days):
                    yield _day_start(window, self.where)[0], _minutes_near_change(self.cron, window, self.where)
                    done = window


def _rank(second: int, minutes: tuple[int, ...], seconds: tuple[int, ...]) -> int:
    """How many of a day's slots are at or before this second of the day."""
    whole = bisect_right(minutes, second - 60)
    if whole < len(minutes) and minutes[whole] <= second:
        return whole * len(seconds) + bisect_right(seconds, second - minutes[whole])
    return whole * len(seconds)


@lru_cache(maxsize=32768)
def _day_start(day: date, where: tzinfo) -> tuple[int, bool]:
    """A day's first instant, and whether the clocks stay put from the day before to the day after."""
    starts = [first_instant(datetime.combine(day + step * _ONE_DAY, time()), where) for step in (-1, 0, 1, 2)]
    return starts[1], all(later - earlier == 86400 for earlier, later in pairwise(starts))


@lru_cache(maxsize=1024)
def _minutes_near_change(cron: Cron, day: date, where: tzinfo) -> tuple[int, ...]:
    """An every-hour job follows the real clock through a change; any other time fires exactly once."""
    start, end = _day_start(day, where)[0], _day_start(day + _ONE_DAY, where)[0]
    found: set[int] = set()
    for source in (day - _ONE_DAY, day):
        for minute in cron.minutes if source in cron.days else ():
            wall = datetime.combine(source, time()) + timedelta(seconds=minute)
            found.update(instants(wall, where) if cron.every_hour else (first_instant(wall, where),))
    return tuple(sorted(instant - start for instant in found if start <= instant < end))


def stagger_of(schedule: Mapping[str, Any]) -> int:
    return int(schedule.get("staggerMs", default_stagger(schedule["expr"]))) if "expr" in schedule else 0


def slots_of(schedule: Mapping[str, Any], job_id: str | None = None, created: int = 0) -> Slots:
    """The slots of a schedule in normal form. With a live id, they include that job's stagger."""
    match schedule["kind"]:
        case "cron":
            delay = 0
            if job_id is not None and (window := stagger_of(schedule)):
                delay = int.from_bytes(hashlib.sha256(job_id.encode(errors="replace")).digest()[:4]) % window
            return Calendar(parse_cron(schedule["expr"]), zone(schedule.get("tz")), delay)
        case "every":
            return Interval(schedule["everyMs"], schedule.get("anchorMs", created))
        case "at":
            return Once(parse_instant(schedule["at"], None))
    return Once(None)


def upcoming(slots: Slots, after: int, count: int) -> list[int]:
    def endless(ms: int | None) -> Iterator[int]:
        while ms is not None and (ms := slots.after(ms)) is not None:
            yield ms

    return list(islice(endless(after), count))


def latest(slots: Slots, after: int, through: int) -> int:
    """The last slot in a span that has one, without visiting them all."""
    first = slots.after(after) or through
    if (slots.after(first) or LATEST) > through:
        return first
    return bisect_left(range(through + 1), True, first, key=lambda ms: (slots.after(ms) or LATEST) > through)


def gap_below(schedule: Mapping[str, Any], limit: float) -> int | None:
    """The least time between two slots, clock changes aside, if that is less than `limit`."""
    gap = _shortest_cron_gap(schedule["expr"], limit) if "expr" in schedule else schedule.get("everyMs")
    return gap if gap and gap < limit else None


@lru_cache(maxsize=16384)
def _shortest_cron_gap(expr: str, limit: float) -> int | None:
    cron = parse_cron(expr)
    spread = cron.seconds[-1] - cron.seconds[0]
    gaps = [b - a for a, b in pairwise(cron.seconds)] + [b - a - spread for a, b in pairwise(cron.minutes)]
    day_long = cron.minutes[-1] - cron.minutes[0] + spread
    if DAY - day_long * 1000 < limit and (days := _fewest_days_apart(cron.days)):
        gaps.append(days * 86400 - day_long)
    return min(gaps) * 1000 if gaps else None


@lru_cache(maxsize=4096)
def _fewest_days_apart(days: Days) -> int | None:
    sample = islice(days.since(date(days.years[0] if days.years else 2000, 1, 1)), 40)
    return min(((b - a).days for a, b in pairwise(sample)), default=None)
