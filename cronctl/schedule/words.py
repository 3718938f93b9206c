"""Schedules and times in English."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from cronctl.schedule.cron import parse_cron
from cronctl.schedule.durations import DAY, format_duration
from cronctl.schedule.instants import parse_instant
from cronctl.schedule.slots import stagger_of
from cronctl.schedule.zones import local, zone

_WEEKDAYS = ("Sundays", "Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays")
_HOST = "host time"
_WEEKS = {frozenset(range(7)): "Daily", frozenset(range(1, 6)): "Weekdays", frozenset({0, 6}): "Weekends"}


def describe(schedule: Mapping[str, Any], tz: str | None = None) -> str:
    """`tz` is the reader's zone, for a schedule that has none of its own."""
    match schedule["kind"]:
        case "cron":
            late = f", up to {format_duration(window)} later" if (window := stagger_of(schedule)) else ""
            words, where = _cron_words(schedule["expr"]), schedule.get("tz")
            return f"{words} {where if where and words[-1].isdigit() else f'({where or _HOST})'}{late}"
        case "every":
            return f"Every {format_duration(schedule['everyMs'])}"
        case "at":
            moment = local(parse_instant(schedule["at"], None), zone(tz))
            return f"Once, on {moment.day} {moment:%b %Y at %H:%M} {moment.tzinfo}"
        case "on-exit":
            return "When a watched command exits"
    return "On a watched command's output"


@lru_cache(maxsize=4096)
def _cron_words(expr: str) -> str:
    cron = parse_cron(expr)
    days = cron.days
    second, minute, hour, day, month, weekday, year = ("*" if field == "?" else field for field in cron.fields)
    if days.either and (len(days.numbers) == 31 or len(days.weekdays) == 7):
        return _cron_words(f"{second} {minute} {hour} * {month} * {year}")
    if days.either:
        by_day, by_weekday = (
            f"{second} {minute} {hour} {d} {month} {w} {year}" for d, w in ((day, "*"), ("*", weekday))
        )
        return f"{_cron_words(by_day)}; also {_cron_words(by_weekday)}"
    if day == month == year == "*" and not days.relative_weekdays and cron.seconds == (0,) and len(cron.minutes) <= 6:
        names = _WEEKS.get(days.weekdays) or _listed([_WEEKDAYS[n % 7] for n in range(1, 8) if n % 7 in days.weekdays])
        return f"{names} at {_listed([f'{at // 3600:02}:{at // 60 % 60:02}' for at in cron.minutes])}"
    from cron_descriptor import ExpressionDescriptor, FormatError

    fields = " ".join((second, minute, hour, day, month, weekday.removeprefix("+").replace("#L", "L"), year))
    try:
        words = str(ExpressionDescriptor(fields, locale_code="en_US", use_24hour_time_format=True))
    except FormatError:  # it lacks some of croner's syntax, such as a list of W days
        return f"On cron {expr}"
    return re.sub(r", or (on )?", ", only on ", words)


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def when(ms: int, now: int, tz: str | None) -> str:
    """A time as short as is still clear from `now`."""
    moment = local(ms, zone(tz))
    clock = f"{moment:%H:%M:%S}".removesuffix(":00")
    year = f" {moment.year}" if abs(ms - now) > 180 * DAY else ""
    return f"{moment:%a} {moment.day} {moment:%b}{year} {clock}"
