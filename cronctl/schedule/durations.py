"""Durations such as `1h30m`."""

import re

from cronctl.schedule.errors import ScheduleError

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
LONGEST = 36_500 * DAY

_UNITS = {
    name: size
    for size, names in (
        (1, "ms"),
        (SECOND, "s sec secs second seconds"),
        (MINUTE, "m min mins minute minutes"),
        (HOUR, "h hr hrs hour hours"),
        (DAY, "d day days"),
        (7 * DAY, "w week weeks"),
    )
    for name in names.split()
}
_PART = r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?([A-Za-z]+) ?"


def parse_duration(text: str) -> int:
    parts = re.findall(_PART, text) if re.fullmatch(f"(?:{_PART})+", text.strip()) else []
    # A capital M could be minutes or months.
    if not parts or any(unit == "M" or unit.lower() not in _UNITS for _, unit in parts):
        raise ScheduleError(f"{text!r} is not a duration", "write a number and ms, s, m, h, d or w, such as 1h30m")
    total = round(sum(float(number) * _UNITS[unit.lower()] for number, unit in parts))
    if not 1 <= total <= LONGEST:
        raise ScheduleError(f"{text!r} is out of range", "use a duration from 1ms to 100 years")
    return total


def format_duration(ms: int) -> str:
    """The exact inverse of `parse_duration`."""
    text = ""
    for unit in ("d", "h", "m", "s", "ms"):
        count, ms = divmod(ms, _UNITS[unit])
        if count:
            text += f"{count}{unit}"
    return text or "0s"


def rough_duration(ms: int) -> str:
    """One unit, for people: `3h`, `1.2s`."""
    for unit, least in (("d", 2 * DAY), ("h", 2 * HOUR), ("m", 2 * MINUTE), ("s", 10 * SECOND)):
        if ms >= least:
            return f"{ms // _UNITS[unit]}{unit}"
    return f"{ms / SECOND:.1f}s" if ms >= SECOND else f"{ms}ms"
