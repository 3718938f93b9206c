"""Is everything working? Judged from each job's state and recent runs, and traced to the apply that came before."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from cronctl.jobs import runs
from cronctl.jobs.health import JobHealth, Suspect
from cronctl.jobs.job import LiveJob
from cronctl.jobs.normal import one_shot_time
from cronctl.jobs.runs import Run
from cronctl.jobs.secrets import Redactor
from cronctl.jobs.tree import Json, get
from cronctl.plan.forecast import SAMPLE, SPAN, usage_of
from cronctl.schedule.durations import HOUR, MINUTE, rough_duration

_SLACK = 5 * MINUTE
_SEARCH_BUDGET = 10_000
"""Runs read, over all jobs, to find where a trouble began."""
_CAUSES = (
    ("delivery", r"deliver|announce|channel|recipient|chat not found|webhook"),
    ("quota", r"\b(402|429)\b|quota|rate.?limit|billing|credit|insufficient|usage limit|overloaded|cooldown"),
    ("auth", r"\b(401|403)\b|\bauth|api.?key|unauthori[sz]ed|forbidden|token.{0,20}(expired|invalid)|credential"),
    ("timeout", r"timed? ?out|deadline"),
    ("interrupted", r"interrupted|restart"),
)


class _Applied(NamedTuple):
    record: Json
    change: Json

    def suspect(self, effect: str) -> Suspect:
        return Suspect(effect, self.record["atMs"], self.record["commit"], self.change["fields"])


def cause_of(error: str) -> str:
    return next((cause for cause, pattern in _CAUSES if re.search(pattern, error, re.IGNORECASE)), "other")


def assess(
    jobs: Sequence[LiveJob],
    history: Callable[[str], Iterator[Run]],
    records: Iterable[Json],
    now: int,
    redact: Redactor,
    depth: int = SAMPLE,
) -> list[JobHealth]:
    applies: dict[str, list[_Applied]] = {}
    for record in records:
        for change in record["changes"]:
            if change["action"] in ("create", "update"):
                applies.setdefault(change["id"], []).append(_Applied(record, change))
    further = min(1000, _SEARCH_BUDGET // max(1, len(applies)))
    assessed = []
    for job in jobs:
        log = history(job.id)
        recent = list(islice(log, depth))
        health = _judged(job, recent, now, redact.for_job(job.definition))
        if (own := applies.get(job.mark.id) if job.mark else None) and (
            health.status == "failing" or (health.tokens and own[0].change["before"])
        ):
            health = health._replace(suspect=_suspect(health, [*recent, *islice(log, further)], own))
        assessed.append(health)
    return assessed


def _judged(job: LiveJob, recent: list[Run], now: int, redact: Redactor) -> JobHealth:
    due = job.next_run(now)
    status, detail = _status(job, recent, due, now)
    used = usage_of(recent)
    return JobHealth(
        job,
        status,
        redact(detail),
        cause_of(f"{job.state.get('lastErrorReason') or ''} {detail}") if status == "failing" else "",
        due,
        job.number("lastRunAtMs") or (runs.started(recent[0]) if recent else None),
        recent,
        round(used.total) if used else None,
        round(used.total * job.slots().between(now, now + SPAN)) if used and job.active else None,
    )


def _status(job: LiveJob, recent: list[Run], due: int | None, now: int) -> tuple[str, str]:
    if job.nonsense:
        return "broken", job.nonsense
    error = _last_error(job, recent)
    if job.stopped and one_shot_time(job.definition) is not None:
        return ("failing", error) if error else ("done", "")
    if job.stopped:
        return "stopped", f"the scheduler disabled it{f': {error}' if error else ''}"
    if not job.active:
        return "disabled", ""
    if since := job.number("runningAtMs"):
        allowed = (get(job.definition, ("payload", "timeoutSeconds")) or 0) * 1000 or 2 * HOUR
        if now - since > allowed + _SLACK:
            return "stuck", f"marked as running for {rough_duration(now - since)}"
    if error:
        return "failing", error
    if since:
        return "running", ""
    if due is not None and now - due > _SLACK:
        return "overdue", f"was due {rough_duration(now - due)} ago"
    return ("ok", "") if recent or job.number("lastRunAtMs") else ("new", "")


def _last_error(job: LiveJob, recent: list[Run]) -> str:
    """The state is believed unless the log has something later. Slots that were passed over are not runs."""
    last = next((run for run in recent if "skipped" not in run or "at" in job.definition["schedule"]), None)
    if last and runs.started(last) >= (job.number("lastRunAtMs") or 0):
        if last.get("status") == "skipped" and (
            job.stopped or sum(run.get("status") == "skipped" for run in recent[:3]) == 3
        ):
            return f"skipped: {last.get('error') or 'no reason given'}"
        return runs.failure(last)
    error, undelivered = job.state.get("lastError"), job.state.get("lastDeliveryError")
    return runs.failure({"status": job.last_status, "error": error, "deliveryError": undelivered})


def _suspect(health: JobHealth, log: list[Run], applies: list[_Applied]) -> Suspect | None:
    log = [run for run in log if run.get("status") != "skipped"]
    streak = list(takewhile(runs.failure, log)) if health.status == "failing" else []
    if streak:
        began = runs.started(streak[-1])
        worked = runs.started(log[len(streak)]) if len(log) > len(streak) else None
        for applied in applies:
            # With no success in sight, only the job's creation is known to come before the first failure.
            if applied.record["atMs"] <= began and (
                applied.record["atMs"] > worked if worked else not applied.change["before"]
            ):
                return applied.suspect("began failing")
        return None
    for applied in applies[:5]:
        at = applied.record["atMs"]
        after, before = (
            usage_of(run for run in log if runs.started(run) >= at),
            usage_of(run for run in log if runs.started(run) < at),
        )
        if after and before and after.total >= 2 * before.total:
            return applied.suspect(f"went from {before.total:,.0f} to {after.total:,.0f} tokens a run")
    return None
