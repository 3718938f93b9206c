"""OpenClaw's cron dialect (croner's), parsed into sets.

croniter reads much of this syntax differently: it takes `9-9` as every hour, puts seconds last, and joins `#` and `W`
with AND. So the grammar is ours, and croniter is asked only about single relative days (see `days`).
"""

import re
from functools import lru_cache
from typing import NamedTuple

from cronctl.schedule.days import Days
from cronctl.schedule.errors import ScheduleError

_NICKNAMES = {
    "@YEARLY": "0 0 1 1 *",
    "@ANNUALLY": "0 0 1 1 *",
    "@MONTHLY": "0 0 1 * *",
    "@WEEKLY": "0 0 * * 0",
    "@DAILY": "0 0 * * *",
    "@MIDNIGHT": "0 0 * * *",
    "@HOURLY": "0 * * * *",
}
_RANGES = {
    "second": (0, 59),
    "minute": (0, 59),
    "hour": (0, 23),
    "day": (1, 31),
    "month": (1, 12),
    "weekday": (0, 7),
    "year": (1, 9999),
}
_NAMES = {
    "month": ("", "JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"),
    "weekday": ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"),
}
_TERM = re.compile(r"(?:\*|([0-9]{1,4}|[A-Z]{3})(?:-([0-9]{1,4}|[A-Z]{3}))?)(?:/([0-9]{1,4}))?")
_LONGEST = 1000


class Cron(NamedTuple):
    fields: tuple[str, ...]
    """All seven as written: second, minute, hour, day, month, weekday, year."""
    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    """The start of each matching minute, in seconds since midnight."""
    every_hour: bool
    days: Days


@lru_cache(maxsize=16384)
def parse_cron(expr: str) -> Cron:
    if len(expr) > _LONGEST:
        raise ScheduleError(f"the expression is longer than {_LONGEST} characters", "use ranges and steps")
    text = expr.strip().upper()
    fields = _NICKNAMES.get(text, text).split()
    if "=" in text:
        raise ScheduleError("a zone cannot be part of the expression", "put it in tz")
    if not 5 <= len(fields) <= 7:
        raise ScheduleError(
            f"{expr!r} has {len(fields)} field(s); a cron expression has 5 to 7",
            'write minute, hour, day, month and weekday, such as "0 8 * * *"',
        )
    written = ("0", *fields, "*") if len(fields) == 5 else (*fields, "*")[:7]
    # croner counts a day field of `?` as restricted, so beside the other day field it means "or any day".
    second, minute, hour, day, month, weekday, year = ("*/1" if field == "?" else field for field in written)
    minutes, every_hour = _minutes(minute, hour)
    cron = Cron(written, _values(second, "second"), minutes, every_hour, _days(day, month, weekday, year))
    if not cron.days.ever():
        raise ScheduleError(f"{expr!r} never fires: no such day exists", "check the day and month; L is the last day")
    return cron


@lru_cache(maxsize=4096)
def _minutes(minute: str, hour: str) -> tuple[tuple[int, ...], bool]:
    minutes, hours = _values(minute, "minute"), _values(hour, "hour")
    return tuple(h * 3600 + m * 60 for h in hours for m in minutes), len(hours) == 24


@lru_cache(maxsize=4096)
def _days(day: str, month: str, weekday: str, year: str) -> Days:
    both = weekday.startswith("+")
    weekday = weekday.removeprefix("+")
    numbers: set[int] = set()
    relative_days: list[str] = []
    for term in day.split(","):
        if term in ("L", "LW"):
            relative_days.append(term)
        elif re.fullmatch("[0-9]+W", term):
            relative_days.append(f"{_values(term[:-1], 'day')[0]}W")
        else:
            numbers.update(_values(term, "day"))
    weekdays: set[int] = set()
    relative_weekdays: list[str] = []
    for term in weekday.split(","):
        if nth := re.fullmatch(r"([^#]+)(?:#([1-5])|#?L)", term):
            picked = {value % 7 for value in _values(nth[1], "weekday")}
            relative_weekdays += [f"{value}#{nth[2]}" if nth[2] else f"L{value}" for value in picked]
        else:
            weekdays.update(value % 7 for value in _values(term, "weekday"))
    return Days(
        frozenset(numbers),
        tuple(relative_days),
        frozenset(weekdays),
        tuple(relative_weekdays),
        either=not both and day != "*" and weekday != "*",
        months=_values(month, "month"),
        years=None if year == "*" else _values(year, "year"),
    )


@lru_cache(maxsize=4096)
def _values(field: str, unit: str) -> tuple[int, ...]:
    low, high = _RANGES[unit]
    values: set[int] = set()
    for term in field.split(","):
        match = _TERM.fullmatch(term)
        if not match:
            raise ScheduleError(f"{term!r} is not a valid {unit}", f"use *, {low} to {high}, a-b, a,b or */step")
        first, last, step = match.groups()
        if first and step and not last:
            raise ScheduleError(f"the {unit} step in {term!r} needs a range", f"write {first}-{high}/{step}")
        start = _number(first, unit) if first else low
        end = _number(last or first, unit) if first else high
        if last == "SUN" and start:
            end = 7
        if start > end:
            raise ScheduleError(f"the {unit} range {term!r} runs backwards", f"write {start}-{high},{low}-{end}")
        size = 7 if unit == "weekday" else high - low + 1
        if step and not 1 <= int(step) <= size:
            raise ScheduleError(f"the {unit} step in {term!r} is not 1 to {size}", "for a longer interval use every")
        values.update(range(start, end + 1, int(step or 1)))
    return tuple(sorted(values))


def _number(text: str, unit: str) -> int:
    low, high = _RANGES[unit]
    names = _NAMES.get(unit, ())
    if text in names:
        return names.index(text)
    if not text.isdigit() or not low <= int(text) <= high:
        raise ScheduleError(f"{text!r} is not a valid {unit}", f"use {low} to {high}")
    return int(text)


def default_stagger(expr: str) -> int:
    """OpenClaw spreads top-of-the-hour jobs over five minutes unless told otherwise."""
    fields = expr.split()
    return 300_000 if len(fields) in (5, 6) and set(fields[:-4]) == {"0"} and "*" in fields[-4] else 0
