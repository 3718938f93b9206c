"""Health on one screen, and as JSON."""

from collections.abc import Iterator

from cronctl.jobs import runs
from cronctl.jobs.health import TROUBLED, JobHealth, Status, Suspect
from cronctl.jobs.problems import plural
from cronctl.jobs.tree import Json
from cronctl.render.jobs import time_json
from cronctl.render.terminal import Cell, Paint, compact, fit, plain, screen_width, some, table, to_json, wrap
from cronctl.schedule.words import when

_ROWS = 20
_PER_GROUP = 5
_GLANCE = 10


def verdict(status: Status) -> str:
    troubled = sum(job.status in TROUBLED for job in status.jobs)
    if troubled:
        return f"{troubled:,} of {plural(len(status.jobs), 'job')} need{'s' * (troubled == 1)} attention."
    return (
        "Something needs attention." if status.needs_attention else f"All is well: {plural(len(status.jobs), 'job')}."
    )


def suspicion(suspect: Suspect, now: int, tz: str | None) -> str:
    commit = suspect.commit
    what = f"the apply of {when(suspect.applied_at, now, tz)}"
    if commit:
        edits = " plus local edits" if commit["dirty"] else ""
        what = f'commit {commit["sha"][:7]} "{commit["subject"]}" by {commit["author"]}{edits}'
    return f"{suspect.effect} after {what}" + (f", which changed {some(suspect.fields, 3)}" if suspect.fields else "")


def groups(status: Status) -> dict[str, list[JobHealth]]:
    found: dict[str, list[JobHealth]] = {}
    for job in sorted(
        (job for job in status.jobs if job.status in TROUBLED), key=lambda job: TROUBLED.index(job.status)
    ):
        found.setdefault(f"{job.status.title()}{f' ({job.cause})' if job.cause else ''}", []).append(job)
    return found


def general_troubles(status: Status) -> Iterator[str]:
    if status.unscheduled:
        yield "No scheduler is running, so no job will run. Start cronctl serve, or the gateway."
    if status.drifted:
        yield f"Drift, edited live: {some(status.drifted)}. See cronctl plan, or keep it with cronctl pull."
    yield from map(plain, status.problems)


def as_text(status: Status, paint: Paint, *, everything: bool) -> Iterator[str]:
    width = screen_width()
    where = f"{plain(status.project)} → " * bool(status.project) + plain(status.target)
    yield f"{where}{f', run by {status.scheduler}' if status.scheduler else ''}"
    yield paint(verdict(status), "red" if status.needs_attention else "green")
    for trouble in general_troubles(status):
        yield ""
        yield from (paint(plain(line), "red") for line in wrap(trouble, width))
    for title, jobs in groups(status).items():
        yield ""
        yield paint(f"{title}: {len(jobs):,}", "red")
        for job in jobs if everything else jobs[:_PER_GROUP]:
            times = f" ×{count}" if (count := job.job.number("consecutiveErrors") or 0) > 1 else ""
            yield fit(f"  {plain(job.job.label)}{times}: {plain(' '.join(job.detail.split()))}", width).rstrip()
        if len(jobs) > _PER_GROUP and not everything:
            yield f"  and {some([job.job.label for job in jobs[_PER_GROUP:]], 3)}"
    suspected = [(job.job.label, job.suspect) for job in status.jobs if job.suspect]
    for label, suspect in suspected if everything else suspected[:_PER_GROUP]:
        yield ""
        yield from (
            paint(plain(line), "yellow")
            for line in wrap(plain(f"{label} {suspicion(suspect, status.now, status.zone)}"), width)
        )
    if status.jobs:
        yield ""
        yield from _table(status, paint, everything=everything)
    notes = list(_notes(status))
    yield from (["", *(plain(line) for note in notes for line in wrap(note, width))] if notes else [])


def _table(status: Status, paint: Paint, *, everything: bool) -> Iterator[str]:
    ordered = sorted(status.jobs, key=lambda job: (job.status not in TROUBLED, job.next_run or float("inf")))
    rows: list[list[Cell]] = [
        [
            job.job.label,
            (job.status, "red" if job.status in TROUBLED else "green" if job.job.active else "dim"),
            "".join(map(_glyph, reversed(job.recent[:_GLANCE]))),
            when(job.next_run, status.now, status.zone) if job.next_run else "-",
            compact(job.tokens) if job.tokens else "",
        ]
        for job in (ordered if everything else ordered[:_ROWS])
    ]
    yield from table(("JOB", "STATUS", "RECENT", "NEXT", "TOKENS/RUN"), rows, paint, (0,))
    if len(rows) < len(ordered):
        yield paint(f"and {len(ordered) - len(rows):,} more; --all shows them", "dim")


def _glyph(run: runs.Run) -> str:
    return "✗" if runs.failure(run) else "·" if run.get("status") == "skipped" else "✓"


def _notes(status: Status) -> Iterator[str]:
    if monthly := sum(job.tokens_per_30_days or 0 for job in status.jobs):
        yield f"Tokens at this rate: {compact(monthly)} in 30 days."
    if status.unapplied:
        yield f"Changed in git, not applied yet: {some(status.unapplied)}."
    by_code: dict[str, list[str]] = {}
    for label, code in status.advice:
        by_code.setdefault(code, []).append(label)
    yield from (f"Not in git, and {code}: {some(labels, 3)}." for code, labels in by_code.items())


def as_json(status: Status) -> str:
    return to_json(
        {
            "project": status.project,
            "target": status.target,
            "ok": not status.needs_attention,
            "scheduler": status.scheduler,
            "drifted": status.drifted,
            "unapplied": status.unapplied,
            "problems": status.problems,
            "jobs": [_job_json(job) for job in status.jobs],
        }
    )


def _job_json(health: JobHealth) -> Json:
    job, suspect = health.job, health.suspect
    return {
        "id": job.mark.id if job.mark else job.id,
        "name": job.name,
        "status": health.status,
        "cause": health.cause or None,
        "detail": health.detail or None,
        "nextRun": time_json(health.next_run),
        "lastRun": time_json(health.last_run),
        "recent": [run.get("status") for run in health.recent[:_GLANCE]],
        "tokensPerRun": health.tokens,
        "tokensPer30Days": health.tokens_per_30_days,
        "suspect": suspect
        and {
            "effect": suspect.effect,
            "appliedAt": time_json(suspect.applied_at),
            "commit": suspect.commit,
            "fields": suspect.fields,
        },
    }
