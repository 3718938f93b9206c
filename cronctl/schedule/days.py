"""Which calendar days a cron expression selects."""

from calendar import monthrange
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

_CYCLE = 40  # years: the longest wait for a date to fall on a given weekday again (29 February, across 2100)


class Days(NamedTuple):
    numbers: frozenset[int]
    relative_days: tuple[str, ...]
    """`L`, `LW` or `15W`."""
    weekdays: frozenset[int]
    relative_weekdays: tuple[str, ...]
    """`5#2` or `L5`, as croniter spells them."""
    either: bool
    """Whether the day or the weekday is enough, rather than both."""
    months: tuple[int, ...]
    years: tuple[int, ...] | None

    def since(self, first: date) -> Iterator[date]:
        years = range(first.year, first.year + _CYCLE + 1) if self.years is None else self.years
        for year in years:
            for month in self.months if first.year <= year < 9999 else ():
                if (year, month) >= (first.year, first.month):
                    yield from (day for day in _in_month(self, year, month) if day >= first)

    def __contains__(self, day: object) -> bool:
        return (
            isinstance(day, date)
            and day.month in self.months
            and (self.years is None or day.year in self.years)
            and day in _in_month(self, day.year, day.month)
        )

    def ever(self) -> bool:
        """Whether any day matches, in the past or the future."""
        if self.relative_days[:1] in (("L",), ("LW",)) and len(self.weekdays) == 7:
            return True
        if len(self.numbers) == 31 and self.years is None:
            return True
        return any(self.since(date(self.years[0] if self.years else 2000, 1, 1)))


@lru_cache(maxsize=8192)
def _in_month(days: Days, year: int, month: int) -> tuple[date, ...]:
    first_weekday, length = monthrange(year, month)
    by_day = {number for number in days.numbers if number <= length}
    for term in days.relative_days:
        # croniter moves a `31W` that the month lacks to its end. That is exactly `LW`, but for `31W` croner skips it.
        if term in ("L", "LW") or int(term[:-1]) <= length:
            by_day |= _relative(f"{term.replace('LW', '31W')} * *", year, month)
    by_weekday = {number for number in range(1, length + 1) if (first_weekday + number) % 7 in days.weekdays}
    for term in days.relative_weekdays:
        by_weekday |= _relative(f"* * {term}", year, month)
    return tuple(date(year, month, day) for day in sorted(by_day | by_weekday if days.either else by_day & by_weekday))


@lru_cache(maxsize=8192)
def _relative(day_fields: str, year: int, month: int) -> frozenset[int]:
    from croniter import croniter

    start = datetime(year, month, 1, 0, 1) - timedelta(seconds=1)  # noqa: DTZ001 - a calendar has no zone
    found = croniter(f"0 12 {day_fields}", start).get_next(datetime)
    return frozenset({found.day} if (found.year, found.month) == (year, month) else ())
