import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cronctl.schedule.cron import parse_cron
from cronctl.schedule.durations import DAY, LONGEST, format_duration, parse_duration
from cronctl.schedule.errors import ScheduleError
from cronctl.schedule.instants import parse_instant, utc_time
from cronctl.schedule.slots import gap_below, latest, slots_of, upcoming
from cronctl.schedule.words import describe
from tests.support.folder import DATA, NOW, at, cronctl, cronctl_json

VECTORS = [json.loads(line) for line in (DATA / "cron-vectors.jsonl").read_text("utf-8").splitlines()]


def cron(expr, tz="UTC", **more):
    return {"kind": "cron", "expr": expr, "tz": tz, **more}


def test_all_400_vectors_pass_through_the_command(bare):
    assert len(VECTORS) == 400
    for case in VECTORS:
        if case.get("invalid"):
            assert "hint: " in cronctl("next", case["expr"], code=1).err, case
        else:
            options = ("--tz", case["tz"], "--after", case["after"], "--count", len(case["next"]))
            assert cronctl_json("next", case["expr"], *options)["times"] == case["next"], case


@pytest.mark.parametrize(
    ("expr", "tz", "after", "expected"),
    [
        ("0 20 * * *", "Europe/Paris", "2022-10-30T00:00", ["2022-10-30T19:00:00Z", "2022-10-31T19:00:00Z"]),
        ("*/30 * * * * *", "UTC", "2027-01-01T00:00", ["2027-01-01T00:00:30Z", "2027-01-01T00:01:00Z"]),
        ("0 0 * * 0", "UTC", "2027-01-01T00:00", ["2027-01-03T00:00:00Z", "2027-01-10T00:00:00Z"]),
        ("30 * * * *", "Europe/Helsinki", "2017-10-29T01:45", ["2017-10-29T02:30:00Z", "2017-10-29T03:30:00Z"]),
        ("30 23 * * 6", "America/Nuuk", "2027-03-27T12:00", ["2027-03-28T01:30:00Z", "2027-04-04T00:30:00Z"]),
        ("0 0 9 * * * 2020", "UTC", "2027-01-01T00:00", []),
    ],
)
def test_cases_that_other_schedulers_got_wrong(expr, tz, after, expected):
    assert [utc_time(ms) for ms in upcoming(slots_of(cron(expr, tz)), at(after), 2)] == expected


@given(
    st.sampled_from(["*", "*/20", "0", "30", "15,45"]),
    st.sampled_from(["*", "2", "1", "0-3", "23", "*/2"]),
    st.sampled_from(["*", "0", "6"]),
    st.sampled_from(["America/New_York", "Australia/Lord_Howe", "America/Havana", "America/Nuuk", "America/Santiago"]),
    st.sampled_from(["2027-03-12", "2027-03-26", "2027-04-02", "2027-09-03", "2027-10-01", "2027-10-29", "2027-11-05"]),
)
def test_slots_and_counts_agree_with_walking_the_wall_clock(minute, hour, weekday, tz, day):
    parsed, start = parse_cron(f"{minute} {hour} * * {weekday}"), at(day)
    expected = set()
    for offset in range(-1, 6):
        for second in parsed.minutes:
            wall = datetime.fromisoformat(day).replace(tzinfo=ZoneInfo(tz)) + timedelta(offset, second)
            if weekday in ("*", str(wall.isoweekday() % 7)):
                exists = wall.astimezone(UTC).astimezone(wall.tzinfo).time() == wall.time()
                passes = [wall] if hour != "*" else [wall, wall.replace(fold=1)] if exists else []
                expected |= {int(each.timestamp()) * 1000 for each in passes}
    expected = sorted(ms for ms in expected if start < ms <= start + 4 * DAY)
    slots = slots_of(cron(f"{minute} {hour} * * {weekday}", tz))
    assert upcoming(slots, start, len(expected)) == expected
    assert slots.between(start, start + 4 * DAY) == len(expected)
    assert latest(slots, start, start + 4 * DAY) == expected[-1]


TERMS = st.lists(
    st.sampled_from([*"*?,-/#LW+017 ²٣", "31", "59", "SUN", "FEB", "9999", "2028"]), min_size=1, max_size=3
).map("".join)


@given(st.lists(st.just("*") | st.just("1") | TERMS, min_size=4, max_size=8).map(" ".join) | st.text(max_size=20))
def test_any_text_is_a_working_schedule_or_a_clear_error(expr):
    with suppress(ScheduleError):
        parse_cron(expr)
        times = upcoming(slots_of(cron(expr, "Europe/Oslo")), NOW, 3)
        assert times == sorted(set(times)) and all(ms > NOW for ms in times)
        assert describe(cron(expr)) and (gap_below(cron(expr), LONGEST) or 1) > 0


def test_stagger_is_the_one_that_openclaw_computed():
    job = json.loads((DATA / "written-by-openclaw/2026.2.19/jobs.json").read_bytes())["jobs"][2]
    assert (
        slots_of(job["schedule"] | {"tz": "UTC"}, job["id"]).after(job["updatedAtMs"] + 300_000)
        == job["state"]["nextRunAtMs"]
    )


@pytest.mark.parametrize(
    ("expr", "words"),
    [
        ("0 17 * * 5", "Fridays at 17:00 UTC"),
        ("30 7 * * 1-5", "Weekdays at 07:30 UTC"),
        ("*/5 * * * *", "Every 5 minutes (UTC)"),
        ("0 * * * *", "Every hour (UTC), up to 5m later"),
        ("0 9 ? * MON", "Daily at 09:00 UTC"),
        ("0 9 1 * MON", "At 09:00, on day 1 of the month; also Mondays at 09:00 UTC"),
    ],
)
def test_words(expr, words):
    assert describe(cron(expr)) == words


@given(st.integers(1, LONGEST))
def test_a_duration_reads_back_as_written(ms):
    assert parse_duration(format_duration(ms)) == ms


@given(st.text("0123456789.smhdwM -e٣", max_size=25))
def test_any_text_is_a_positive_duration_or_a_clear_error(text):
    with suppress(ScheduleError):
        assert 0 < parse_duration(text) <= LONGEST


@pytest.mark.parametrize(
    "text",
    [
        "2030-02-20T14:00:00+08:00",
        "2030-02-20 14:00",
        "2030/2/20 14:00",
        "20300220T060000Z",
        "2030-02-20t6:00z",
        "2030-02-20 14:00:00 +0800",
        "2030-02-20 06:00 UTC",
    ],
)
def test_spellings_of_one_instant(text):
    assert utc_time(parse_instant(text, "Asia/Taipei")) == "2030-02-20T06:00:00Z"


def test_a_repeated_time_is_its_first_pass_and_a_skipped_one_is_refused():
    assert utc_time(parse_instant("2026-10-25T02:30", "Europe/Oslo")) == "2026-10-25T00:30:00Z"
    with pytest.raises(ScheduleError, match="skip"):
        parse_instant("2027-03-28T02:30", "Europe/Oslo")
