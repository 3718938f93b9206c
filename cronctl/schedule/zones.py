"""Time zones, and the one mapping from a wall time to instants."""

import re
import zoneinfo
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache

from cronctl.schedule.errors import ScheduleError


@lru_cache(maxsize=1024)
def zone(name: str | None) -> tzinfo:
    """The zone with this name, in any case, or this host's. `str()` of it is the proper spelling."""
    if name is None:
        import tzlocal

        try:
            return tzlocal.get_localzone()
        except (LookupError, ValueError):
            hint = "set timezone in cronctl.yaml, or TZ to an IANA name such as Asia/Taipei"
            raise ScheduleError("this machine's time zone has no name that can be used", hint) from None
    if name.upper() == "UTC":
        return UTC
    if offset := re.fullmatch(r"([+-])([01][0-9]|2[0-3]):?([0-5][0-9])", name):
        sign, hours, minutes = offset.groups()
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)), f"{sign}{hours}:{minutes}")
    if proper := _names().get(name.lower().replace(" ", "_")):
        return zoneinfo.ZoneInfo(proper)
    from difflib import get_close_matches

    known = {lower.rpartition("/")[2]: proper for lower, proper in _names().items() if "Etc/" not in proper}
    near = get_close_matches(name[-60:].lower().rpartition("/")[2], known, 1, 0.75)
    hint = f"did you mean {known[near[0]]}?" if near else "use an IANA name such as Asia/Taipei or America/New_York"
    raise ScheduleError(f"{name!r} is not a time zone", hint)


@cache
def _names() -> dict[str, str]:
    # The list that tzdata ships: available_timezones() opens 600 files, and macOS would accept any case unchanged.
    from pathlib import Path

    import tzdata

    return {name.lower(): name for name in Path(tzdata.__file__).with_name("zones").read_text("ascii").split()}


def instants(wall: datetime, where: tzinfo) -> tuple[int, ...]:
    """The Unix seconds at which clocks show `wall`: two when it is repeated, none when it is skipped."""
    first = first_instant(wall, where)
    second = int(wall.replace(tzinfo=where, fold=1).timestamp())
    return (first,) if first == second else (first, second) if first < second else ()


def first_instant(wall: datetime, where: tzinfo) -> int:
    """The first pass of a repeated time. A skipped time moves later by the length of the gap."""
    return int(wall.replace(tzinfo=where).timestamp())


def local(ms: int, where: tzinfo) -> datetime:
    return datetime.fromtimestamp(ms // 1000, where)
