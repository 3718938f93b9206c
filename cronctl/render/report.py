"""Health as one HTML page that needs no script and no network."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta
from pathlib import Path
from statistics import median
from typing import NamedTuple

import jinja2

from cronctl.jobs import runs
from cronctl.jobs.health import TROUBLED, JobHealth, Status
from cronctl.jobs.secrets import Redactor
from cronctl.render.status import general_troubles, groups, suspicion, verdict
from cronctl.render.terminal import compact, plain
from cronctl.schedule.durations import rough_duration
from cronctl.schedule.slots import upcoming
from cronctl.schedule.words import describe, when
from cronctl.schedule.zones import first_instant, local, zone

DEPTH = 40
_LISTED_A_DAY = 4
_MOST_A_DAY = 60
_FAILURES = 30


class Slot(NamedTuple):
    time: str
    health: JobHealth
    times: int = 1


class Bar(NamedTuple):
    kind: str
    height: int
    title: str


def _week(status: Status) -> Iterator[tuple[datetime, list[Slot], int]]:
    where = zone(status.zone)
    today = datetime.combine(local(status.now, where).date(), time())
    active = [(health, health.job.slots()) for health in status.jobs if health.job.active]
    for day in (today + timedelta(days=number) for number in range(7)):
        start, end = (first_instant(wall, where) * 1000 - 1 for wall in (day, day + timedelta(days=1)))
        found = []
        for health, slots in active:
            if (count := slots.between(start, end)) > _LISTED_A_DAY:
                found.append(Slot("", health, count))
            else:
                found += [Slot(f"{local(at, where):%H:%M}", health) for at in upcoming(slots, start, count)]
        yield day, sorted(found, key=lambda slot: slot.time)[:_MOST_A_DAY], max(0, len(found) - _MOST_A_DAY)


def _bars(health: JobHealth, status: Status) -> list[Bar]:
    longest = max((runs.figure(run, "durationMs") for run in health.recent), default=0) or 1
    return [
        Bar(
            "bad" if runs.failure(run) else "skip" if run.get("status") == "skipped" else "good",
            15 + 85 * runs.figure(run, "durationMs") // longest,
            f"{when(runs.started(run), status.now, status.zone)}: {run.get('status')}, {runs.took(run)}",
        )
        for run in reversed(health.recent)
    ]


def _typical(health: JobHealth) -> str:
    took = [runs.figure(run, "durationMs") for run in health.recent if run.get("status") != "skipped"]
    return rough_duration(int(median(took))) if took else ""


def as_html(status: Status, redact: Redactor) -> str:
    failed = [(health, run) for health in status.jobs for run in health.recent if runs.failure(run)]
    failures = [
        (
            health,
            runs.started(run),
            redact.for_job(health.job.definition)(runs.failure(run)),
        )
        for health, run in sorted(failed, key=lambda pair: -runs.started(pair[1]))[:_FAILURES]
    ]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=plain,
    )
    environment.filters |= {
        "compact": compact,
        "when": lambda ms: when(ms, status.now, status.zone),
        "words": lambda job: describe(job.definition["schedule"], status.zone) if job.definition else "",
        "bars": lambda health: _bars(health, status),
        "typical": _typical,
        "suspicion": lambda suspect: suspicion(suspect, status.now, status.zone),
    }
    return environment.get_template("report.html.j2").render(
        status=status,
        verdict=verdict(status),
        zone=zone(status.zone),
        troubles=list(general_troubles(status)),
        groups=groups(status),
        troubled=TROUBLED,
        week=list(_week(status)),
        spenders=sorted((job for job in status.jobs if job.tokens), key=lambda job: -(job.tokens_per_30_days or 0)),
        failures=failures,
    )
