"""A plan as people read it. Nothing in a summary is secret, so any format may show all of it."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from cronctl.jobs.job import LiveJob
from cronctl.jobs.normal import one_shot_time
from cronctl.jobs.problems import Problem
from cronctl.jobs.secrets import Redactor
from cronctl.plan.changes import Action, Change, Plan
from cronctl.plan.fields import FieldChange, shown_fields
from cronctl.plan.forecast import Forecast, Timed, timed, timed_after
from cronctl.schedule.slots import upcoming
from cronctl.schedule.words import describe

_NEXT = 3


class Entry(NamedTuple):
    id: str
    action: Action
    drift: bool
    name: str
    fields: list[FieldChange]
    words: str
    """The schedule, after the change where the job stays."""
    old_words: str
    zone: str | None
    next_before: list[int]
    next_after: list[int]
    remark: str


class Note(NamedTuple):
    """A job that the plan leaves alone, and why."""

    kind: str
    id: str
    reason: str


class Summary(NamedTuple):
    project: str
    target: str
    now: int
    entries: list[Entry]
    unchanged: int
    notes: list[Note]
    forecast: Forecast | None = None
    currency: str = "$"
    warnings: Collection[Problem] = ()


def entry(change: Change, now: int, tz: str | None, redact: Redactor) -> Entry:
    old, new = change.before.get("schedule"), change.after.get("schedule")
    words = describe(schedule, tz) if (schedule := new or old) else ""
    before, after = timed(change.live), timed_after(change, now)
    next_before = _next(before, now)
    return Entry(
        change.id,
        change.action,
        change.drift,
        change.after.get("name") or (change.live.name if change.live else change.id),
        shown_fields(change, redact),
        words,
        describe(old, tz) if old and new and old != new else words,
        (schedule or {}).get("tz", tz),
        next_before,
        next_before if before and after and before.slots == after.slots else _next(after, now),
        _remark(change),
    )


def _next(job: Timed | None, now: int) -> list[int]:
    return upcoming(job.slots, now, _NEXT) if job else []


def _remark(change: Change) -> str:
    live = change.live
    if live is None:
        return "" if change.after["enabled"] else "disabled"
    if change.extra:
        return f"an identical second copy, {live.id}"
    if live.nonsense:
        return f"the live job is broken: {live.nonsense}"
    if change.drift:
        return (
            "edited live since the last apply"
            if live.mark
            else "the live job of this name or id differs, and has no mark"
        )
    if change.mark and live.mark and live.mark[:2] != change.mark[:2]:
        return (
            f"was {live.mark.id}" if live.mark.project == change.mark.project else f"from project {live.mark.project}"
        )
    if live.stopped and change.action == "update" and change.after["enabled"]:
        return "was stopped by the scheduler; this starts it again"
    return "only the mark is written" if change.action == "adopt" else ""


def notes(plan: Plan, now: int, never_scheduled: Collection[str] = ()) -> Iterator[Note]:
    for job, live in plan.past:
        if job.id in never_scheduled:
            yield Note("never-scheduled", job.id, "its time passed before any apply from this machine")
        elif live and live.active and (one_shot_time(live.definition) or now + 1) > now:
            yield Note("past", job.id, "its time has passed, so the live job keeps its own schedule and still runs")
        else:
            yield Note("past", job.id, "its time has passed")
    for live in [pair.live for pair in plan.unchanged] + [c.live for c in plan.changes if c.action == "adopt"]:
        if live and live.stopped and one_shot_time(live.definition) is None:
            yield Note("stopped", live.label, "the scheduler disabled it; it stays off until its file changes")
    for change in plan.deferred:
        yield Note("deferred", change.id, "differs too, and is not part of this apply")
    for live in plan.strays:
        yield Note("stray", live.id, f"has the mark of {live.label} but differs from it, and is left alone")
    for live in plan.unmanaged:
        yield Note("broken" if live.nonsense else "unmanaged", live.label, _unmanaged(live))


def _unmanaged(live: LiveJob) -> str:
    return live.nonsense or (f"belongs to project {live.mark.project}" if live.mark else "not in git")
