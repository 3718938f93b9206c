"""From what happened to what is recorded and sent. Pure, like the policy."""

import re
from typing import NamedTuple

from cronctl.delivery.base import DeliveryError, Message
from cronctl.jobs.job import LiveJob
from cronctl.jobs.problems import plural
from cronctl.jobs.runs import Run
from cronctl.jobs.tree import Json, get
from cronctl.runtime import policy
from cronctl.runtime.policy import Attempt, Cursor, Passed
from cronctl.runtime.routes import Routes, destination
from cronctl.schedule.instants import utc_time

SUMMARY = 4000
_SILENCE = re.compile(r"[\s*`_\"']*(NO_REPLY|HEARTBEAT_OK)[\s*`_\"'.!]*")
_WHY = {
    "missed": "missed while the scheduler was down or asleep",
    "retry-missed": "a retry was dropped: it came due while the scheduler was down, longer ago than catchUp allows",
    "overlap": "skipped because an earlier run had not finished",
    "retrying": "absorbed by the retries of an earlier slot",
    "backoff": "skipped because a job that keeps failing runs at most hourly",
    "rescheduled": "dropped while waiting for a place, because the schedule changed",
}


class Claim(NamedTuple):
    """The right to run one attempt. It is on disk before the work starts."""

    run_id: str
    job_id: str
    attempt: Attempt
    schedule: str
    started: int

    @classmethod
    def of(cls, fields: Json) -> "Claim":
        return cls(**{**fields, "attempt": Attempt(*fields["attempt"])})


class Outcome(NamedTuple):
    status: str
    """`ok`, `error` or `interrupted`."""
    text: str = ""
    """The reply, to be delivered."""
    summary: str = ""
    """The reply, fit for the log."""
    error: str = ""
    facts: Json = {}  # noqa: RUF012 - never changed in place
    retry_after: int = 0


INTERRUPTED = Outcome("interrupted", error="interrupted: the scheduler stopped during this run, which is not repeated")


# Why a `cronctl run` started nothing.
GONE: Json = {"reason": "it has just been deleted"}
ALREADY_RUNNING: Json = {"reason": "it is already running"}
NOT_DUE: Json = {"reason": "it is not due", "expected": True}


class Result(NamedTuple):
    cursor: Cursor
    entries: list[Run]
    """For the run log. A run with a reply is logged after the first try to deliver it, to say how that went."""
    messages: list[Message]


def agent_of(job: LiveJob) -> str:
    return str(job.definition.get("agentId", "main"))


def placed(job: LiveJob, old: Cursor | None, now: int, routes: Routes) -> Result:
    passed: list[Passed] = []
    if old and old.schedule == policy.schedule_key(job):
        old, passed = policy.past_the_quiet(job, old, now)
    cursor = policy.place(job, old, now)
    if old and old.pending and old.pending.number == 1 and old.pending != cursor.pending:
        passed.append(Passed("rescheduled", old.pending.slot, old.pending.slot))
    return passed_over(job, cursor, passed, now, routes)


def passed_over(job: LiveJob, cursor: Cursor, passed: list[Passed], now: int, routes: Routes) -> Result:
    entries = [
        _entry(job.id, f"{each.reason}-{each.first}-{each.last}", "skipped", now, now)
        | {
            "error": _WHY[each.reason] if not each.slots else f"{_span(each)} {_WHY[each.reason]}",
            "skipped": {"reason": each.reason, "fromMs": each.first, "toMs": each.last, "count": each.slots},
        }
        for each in passed
    ]
    rules = job.definition.get("failureAlert") or {}
    due = bool(entries) and cursor.ending == "disable" and passed[0].reason.endswith("missed")
    if entries and rules.get("includeSkipped"):
        skipped = (cursor.state.get("consecutiveSkipped") or 0) + sum(each.slots for each in passed)
        cursor = cursor._replace(state=cursor.state | {"consecutiveSkipped": skipped})
        due = due or (skipped >= rules.get("after", 2) and not cursor.alerted_at)
    alerts = _alert(job, entries[-1], f"did not run: {entries[-1]['error']}", routes) if due else []
    return Result(cursor._replace(alerted_at=now) if alerts else cursor, entries, alerts)


def _span(passed: Passed) -> str:
    if passed.slots == 1:
        return f"the slot at {utc_time(passed.first)} was"
    return f"{plural(passed.slots, 'slot')} from {utc_time(passed.first)} to {utc_time(passed.last)} were"


def _entry(job_id: str, run_id: str, status: str, started: int, now: int) -> Run:
    times = {"runAtMs": started, "durationMs": max(0, now - started)}
    return {"ts": now, "jobId": job_id, "action": "finished", "status": status, **times, "runId": run_id}


def conclude(job: LiveJob, cursor: Cursor, claim: Claim, outcome: Outcome, now: int, routes: Routes) -> Result:
    """`job` is as it is now, and may have been changed while it ran."""
    passed: list[Passed] = []
    if claim.schedule == cursor.schedule:
        cursor, passed = policy.settle(
            job, cursor, claim.attempt, outcome.status, claim.started, now, outcome.retry_after
        )
    run = run_entry(claim, outcome, now)
    if (due := policy.next_run(job, cursor)) is not None:
        run["nextRunAtMs"] = due
    messages = _replies(job, run, outcome, routes)
    if any(message.kind == "reply" for message in messages):
        entries = []
    else:
        silent = outcome.status == "ok" and routes.for_reply(job) is not None
        entries = [run := run | {"deliveryStatus": "not-delivered" if silent else "not-requested"}]
    failures = 0 if outcome.status == "ok" else cursor.state.get("consecutiveErrors", 0) + 1
    state = {
        "lastRunAtMs": claim.started,
        "lastStatus": run["status"],
        "lastRunStatus": run["status"],
        "lastDurationMs": run["durationMs"],
        "lastError": run.get("error"),
        "lastErrorReason": None,
        "consecutiveSkipped": None,
        "consecutiveErrors": failures,
    }
    cursor = cursor._replace(state=state | _delivery_state(run))
    if news := _news(job, cursor, run, now):
        alerts = _alert(job, run, news, routes)
        cursor = cursor._replace(alerted_at=now if failures and alerts else 0)
        messages += alerts
    return Result(cursor, passed_over(job, cursor, passed, now, routes).entries + entries, messages)


def run_entry(claim: Claim, outcome: Outcome, now: int) -> Run:
    run = _entry(claim.job_id, claim.run_id, "ok" if outcome.status == "ok" else "error", claim.started, now)
    run |= {"slotMs": claim.attempt.slot, "attempt": claim.attempt.number} if claim.attempt.number else {"manual": True}
    if outcome.status == "interrupted":
        run["interrupted"] = True
    texts = {"summary": outcome.summary, "error": outcome.error}
    return (
        run | {key: text[:SUMMARY] + "…" * (len(text) > SUMMARY) for key, text in texts.items() if text} | outcome.facts
    )


def _delivery_state(run: Run) -> Json:
    """None removes a field that an earlier run left."""
    return {
        "lastDeliveryStatus": run.get("deliveryStatus", "unknown"),
        "lastDelivered": run.get("delivered"),
        "lastDeliveryError": run.get("deliveryError"),
    }


def _replies(job: LiveJob, run: Run, outcome: Outcome, routes: Routes) -> list[Message]:
    route = routes.for_reply(job)
    silent = not outcome.text.strip() or _SILENCE.fullmatch(outcome.text) is not None
    if outcome.status != "ok" or route is None:
        return []
    wanted = [("reply", route), ("copy", get(job.definition, ("delivery", "completionDestination")))]
    if job.definition["sessionTarget"] == "main" and job.definition["wakeMode"] == "now" and route is not routes.main:
        wanted[1] = ("copy", routes.main)
    return [
        Message(f"{run['runId']}-{kind}", kind, to, outcome.text, run, agent_of(job))
        for kind, to in wanted
        # A webhook hears of a command that printed nothing; only NO_REPLY keeps it quiet.
        if to and not (silent and (outcome.text.strip() or to.get("mode") != "webhook"))
    ]


def _news(job: LiveJob, cursor: Cursor, run: Run, now: int) -> str:
    failures, rules = cursor.state["consecutiveErrors"], job.definition.get("failureAlert") or {}
    if not failures:
        return "is working again." if cursor.alerted_at else ""
    if cursor.alerted_at:
        due = "cooldownMs" in rules and now - cursor.alerted_at >= rules["cooldownMs"]
    else:  # a one-shot that is over gets no second failure
        due = failures >= rules.get("after", 2) or cursor.ending == "disable"
    return f"has failed {plural(failures, 'time')} in a row: {run['error'][:500]}" if due else ""


def _alert(job: LiveJob, run: Run, news: str, routes: Routes, *, avoid: Json | None = None) -> list[Message]:
    found = [route for route in routes.for_alert(job) if not avoid or destination(route) != destination(avoid)]
    text = f'Job "{job.name}" {news}'
    return [Message(f"{run['runId']}-alert", "alert", found[0], text, run, agent_of(job), found[1:])] if found else []


def after_sending(message: Message, error: DeliveryError | None, now: int) -> tuple[Message | None, Run | None]:
    """The message again if it is to be retried, and what the run log should gain. The paid turn is never repeated."""
    again = None
    if error and not error.final and not message.route.get("bestEffort") and message.tries < len(policy.LADDER):
        again = message._replace(tries=message.tries + 1, due=now + policy.LADDER[message.tries])
    elif error and message.other_routes:
        again = message._replace(route=message.other_routes[0], other_routes=message.other_routes[1:], tries=0, due=now)
    if message.kind != "reply" or (again and message.tries):
        return again, None
    told: Json = {"delivered": error is None, "deliveryStatus": "not-delivered" if error else "delivered"}
    if error:
        told["deliveryNote" if message.route.get("bestEffort") else "deliveryError"] = str(error)
    if message.tries == 0:
        return again, message.run | told
    return None, {"ts": now, "jobId": message.run["jobId"], "action": "delivery", "runId": message.run["runId"], **told}


def note_delivery(job: LiveJob, cursor: Cursor, message: Message, entry: Run, routes: Routes, *, over: bool) -> Result:
    """Carry a reply's fate into the job's state. A reply that is lost for good alerts once, by another route."""
    if cursor.state.get("lastRunAtMs") == message.run["runAtMs"]:
        cursor = cursor._replace(state=cursor.state | _delivery_state(entry))
    alerts = []
    if entry["delivered"]:
        cursor = cursor._replace(alerted_delivery=False)
    elif over and "deliveryError" in entry and not cursor.alerted_delivery:
        news = f"ran, but its reply could not be delivered: {entry['deliveryError']}"
        alerts = _alert(job, message.run, news, routes, avoid=message.route)
        cursor = cursor._replace(alerted_delivery=bool(alerts))
    return Result(cursor, [entry], alerts)
