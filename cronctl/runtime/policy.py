"""What is due, and what follows a result. Values in, values out; the local loop and Temporal both run on this.

The invariant: every slot up to a job's `through` is either in exactly one attempt or in exactly one `Passed` range.
"""

from typing import Any, NamedTuple

from cronctl.jobs.job import LiveJob
from cronctl.jobs.normal import digest, fingerprint, one_shot_time
from cronctl.jobs.schema import job_schema
from cronctl.jobs.tree import Json, get
from cronctl.schedule.durations import DAY, HOUR, MINUTE, SECOND, parse_duration
from cronctl.schedule.slots import latest

LADDER = (30 * SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR)
DOWNTIME = 10 * SECOND
"""A scheduler that is this much later than it meant to be was asleep or down."""


class Attempt(NamedTuple):
    slot: int
    number: int
    """From 1; 0 for a manual run, which has no slot."""
    due: int


class Passed(NamedTuple):
    """Slots that did not get a run of their own."""

    reason: str
    first: int
    last: int
    slots: int = 1


class Cursor(NamedTuple):
    """How far a job has got."""

    schedule: str
    """Which schedule this is a place in."""
    through: int
    definition: str = ""
    pending: Attempt | None = None
    quiet_until: int = 0
    """Set once the ladder is used up: no retries, and no slot runs before this."""
    ending: str = ""
    """`delete` or `disable`, for a one-shot that is over."""
    state: Json = {}  # noqa: RUF012 - never changed in place
    """OpenClaw's `last…` fields and `consecutiveErrors`."""
    alerted_at: int = 0
    alerted_delivery: bool = False

    @classmethod
    def of(cls, fields: Json) -> "Cursor":
        return cls(**{**fields, "pending": fields["pending"] and Attempt(*fields["pending"])})


def setting(job: LiveJob, name: str) -> Any:
    value = get(job.definition, ("runtime", name))
    return job_schema().fields["runtime"].fields[name].default if value is None else value


def schedule_key(job: LiveJob) -> str:
    return fingerprint((job.definition["schedule"], job.active, job.created))


def place(job: LiveJob, known: Cursor | None, now: int) -> Cursor:
    """The cursor for a job as it was just read, which an apply or another scheduler may have changed."""
    key, definition = schedule_key(job), digest(job.definition)
    stated, last_run = job.number("nextRunAtMs"), job.number("lastRunAtMs") or 0
    state = known.state if known and known.state.get("lastRunAtMs", 0) >= last_run else _run_state(job)
    if known and known.schedule == key:
        cursor = known._replace(definition=definition, state=state)
        if definition != known.definition:
            cursor = cursor._replace(quiet_until=0)  # the edit may be the cure
        if stated and (expected := next_run(job, known)) and stated > expected and not _is_ours(job, known):
            # It was switched off and on again, or OpenClaw ran it meanwhile. Those slots are not ours to catch up.
            cursor = cursor._replace(through=max(known.through, min(stated - 1, now)), pending=None)
        return cursor
    at = one_shot_time(job.definition)
    begun = max(last_run, job.number("runningAtMs") or 0)
    through, pending = now, None
    if at is not None:
        through = at if begun >= at and not (stated and stated > begun) else at - 1
    elif stated and begun < stated <= now:
        if job.slots().after(stated - 1) == stated:
            through = stated - 1
        elif known is None:  # OpenClaw's back-off, or its drifting interval
            through, pending = stated, Attempt(stated, 1, stated)
    if known and at is None:
        through = max(through, min(known.through, now))
    return Cursor(
        key,
        through,
        definition,
        pending if job.active else None,
        state=state,
        alerted_at=known.alerted_at if known else 0,
    )


def _is_ours(job: LiveJob, cursor: Cursor) -> bool:
    """A `nextRunAtMs` that we wrote before a retry was scheduled ahead of it."""
    return (
        cursor.pending is not None
        and job.number("nextRunAtMs") == job.slots().after(cursor.through)
        and ((job.number("lastRunAtMs") or 0) <= cursor.state.get("lastRunAtMs", 0))
    )


def _run_state(job: LiveJob) -> Json:
    numbers = {key: job.number(key) for key in ("lastRunAtMs", "consecutiveErrors")}
    return {key: value for key, value in numbers.items() if value is not None}


def next_run(job: LiveJob, cursor: Cursor) -> int | None:
    if not job.active or cursor.ending:
        return None
    if cursor.pending:
        return cursor.pending.due
    return job.slots().after(max(cursor.through, cursor.quiet_until - 1))


def state_of(job: LiveJob, cursor: Cursor, running_since: int | None) -> Json:
    """OpenClaw's `state`, with whatever else it already held."""
    ours = {**cursor.state, "nextRunAtMs": next_run(job, cursor), "runningAtMs": running_since}
    return {key: value for key, value in (job.state | ours).items() if value is not None or key not in ours}


def requested(cursor: Cursor, now: int, *, only_if_due: bool) -> Attempt | None:
    """What a `cronctl run` starts."""
    if not only_if_due:
        return Attempt(now, 0, now)
    return cursor.pending if cursor.pending and cursor.pending.due <= now else None


def next_look(job: LiveJob, cursor: Cursor, now: int) -> int | None:
    """When `advance` next has something to do. A pending attempt that is already due waits for a place, not a time."""
    if cursor.pending and cursor.pending.due <= now:
        return job.slots().after(cursor.through) if job.active else None
    return next_run(job, cursor)


def advance(job: LiveJob, cursor: Cursor, now: int, *, awake_since: int, running: bool) -> tuple[Cursor, list[Passed]]:
    """Account for every slot up to now. The one that should run becomes `pending`."""
    if not job.active or cursor.ending:
        return cursor, []
    passed: list[Passed] = []
    if cursor.pending and _too_late(job, cursor.pending.due, awake_since):
        slot, number, _ = cursor.pending
        passed.append(Passed("missed", slot, slot) if number == 1 else Passed("retry-missed", slot, slot, 0))
        cursor = cursor._replace(pending=None)
    slots = job.slots()
    if (first := slots.after(cursor.through)) is not None and first <= now:
        last = latest(slots, cursor.through, now)
        count = 1 if last == first else slots.between(cursor.through, now)
        if reason := _why_not(job, cursor, last, awake_since, running=running):
            passed.append(Passed(reason, first, last, count))
        else:
            if count > 1:
                reason = "backoff" if first < cursor.quiet_until else "missed"
                passed.append(Passed(reason, first, latest(slots, cursor.through, last - 1), count - 1))
            cursor = cursor._replace(pending=Attempt(last, 1, last))
        cursor = cursor._replace(through=last)
    if passed and not cursor.pending and "at" in job.definition["schedule"]:
        state = cursor.state | {"lastRunAtMs": now, "lastStatus": "skipped", "lastRunStatus": "skipped"}
        cursor = cursor._replace(ending="disable", state=state)
    return cursor, passed


def _why_not(job: LiveJob, cursor: Cursor, slot: int, awake_since: int, *, running: bool) -> str:
    if cursor.pending:
        return "retrying" if cursor.pending.number > 1 else "overlap"
    if running and setting(job, "overlap") == "skip":
        return "overlap"
    if slot < cursor.quiet_until:
        return "backoff"
    return "missed" if _too_late(job, slot, awake_since) else ""


def _too_late(job: LiveJob, due: int, awake_since: int) -> bool:
    """Only downtime counts, not waiting for a place or behind the job's own last run."""
    if due >= awake_since or (limit := setting(job, "catchUp")) == "always":
        return False
    return limit == "never" or awake_since - due > parse_duration(limit)


def rewound(cursor: Cursor, now: int) -> Cursor:
    """A clock that was more than a day ahead was simply wrong, and waiting for it would silence the job."""
    if max(cursor.through, cursor.quiet_until, cursor.pending.due if cursor.pending else 0) - now <= DAY:
        return cursor
    return cursor._replace(through=min(cursor.through, now), pending=None, quiet_until=min(cursor.quiet_until, now))


def past_the_quiet(job: LiveJob, cursor: Cursor, now: int) -> tuple[Cursor, list[Passed]]:
    """Account for the slots that a back-off has held back so far, or they would look missed if it ended early."""
    if not cursor.quiet_until:
        return cursor, []
    return advance(job, cursor, min(now, cursor.quiet_until - 1), awake_since=0, running=False)


def settle(
    job: LiveJob, cursor: Cursor, attempt: Attempt, status: str, started: int, now: int, retry_after: int = 0
) -> tuple[Cursor, list[Passed]]:
    """`status` is `ok`, `error` or `interrupted`. Only for an attempt of the schedule that the cursor is in."""
    passed: list[Passed] = []
    if status == "ok":
        cursor, passed = past_the_quiet(job, cursor, now)
        cursor = cursor._replace(quiet_until=0)
    if attempt.number == 0:
        return cursor, passed
    if status == "error":
        queued = cursor.pending
        if attempt.number <= setting(job, "retries") and not cursor.quiet_until:
            wait = max(LADDER[attempt.number - 1], min(retry_after, HOUR))
            retry = Attempt(attempt.slot, attempt.number + 1, now + wait)
            return cursor._replace(pending=retry), [Passed("retrying", queued.slot, queued.slot)] if queued else []
        # Counted from when it was due, so that an hourly job's next slot is not lost to a moment's lateness.
        since = attempt.due if started - attempt.due < MINUTE else started
        cursor = cursor._replace(pending=None, quiet_until=since + HOUR)
        passed = [Passed("backoff", queued.slot, queued.slot)] if queued else []
    if "at" in job.definition["schedule"]:
        cursor = cursor._replace(ending="delete" if status == "ok" and job.definition["deleteAfterRun"] else "disable")
    return cursor, passed
