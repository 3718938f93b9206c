"""ISO 8601 times, read and written."""

import re
from datetime import UTC, datetime, timedelta

from cronctl.schedule.errors import ScheduleError
from cronctl.schedule.zones import instants, zone

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
LATEST = 253_370_764_800_000  # the start of the year 9999


def parse_instant(text: str, tz: str | None) -> int:
    """`tz` is the zone of a time that has no offset of its own."""
    text = " ".join(text.split())[:80]
    tidy = re.sub(r" ?(UTC|GMT|Z)$", "Z", text.upper())
    tidy = re.sub(r"^([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})(?![0-9])", _padded, tidy)
    tidy = re.sub(r"(?<=[0-9])\s+(?=[+-])", "", re.sub(r"[T ]+([0-9]):", r"T0\1:", tidy, count=1))
    try:
        moment = datetime.fromisoformat(tidy)
    except ValueError as error:
        cause = "an ISO 8601 time" if "isoformat" in str(error) else f"a real time: {error}"
        raise ScheduleError(f"{text!r} is not {cause}", "write it like 2030-02-20T14:00:00+08:00") from None
    if not 1970 < moment.year < 9998:
        raise ScheduleError(f"{text!r} is out of range", "use a year from 1971 to 9997")
    if moment.tzinfo:
        return (moment - _EPOCH) // _MILLISECOND
    if tz is None:
        raise ScheduleError(
            f"{text!r} is ambiguous: it names no zone", "add an offset such as +08:00, a tz, or a project timezone"
        )
    passes = instants(moment, zone(tz))
    if not passes:
        raise ScheduleError(f"{text!r} does not exist in {tz}: the clocks skip it", "choose a time after the change")
    return passes[0] * 1000 + moment.microsecond // 1000


def _padded(date: re.Match[str]) -> str:
    return f"{date[1]}-{date[2]:0>2}-{date[3]:0>2}"


def stored_time(ms: int) -> str:
    """As OpenClaw stores it: UTC with milliseconds."""
    return (_EPOCH + ms * _MILLISECOND).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def utc_time(ms: int) -> str:
    return stored_time(ms).replace(".000Z", "Z")
