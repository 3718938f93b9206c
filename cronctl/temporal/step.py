"""One job's next move on Temporal, by the same policy as the local loop. Pure: the book and the time are handed in."""

import json

from cronctl.delivery.base import DeliveryError, Message
from cronctl.jobs.job import LiveJob
from cronctl.jobs.normal import fingerprint
from cronctl.jobs.runs import Run
from cronctl.jobs.tree import Json
from cronctl.openclaw.stored import read_job
from cronctl.runtime import policy, results, sessions
from cronctl.runtime.policy import DOWNTIME, Attempt, Cursor
from cronctl.runtime.results import INTERRUPTED, Claim, Outcome, Result
from cronctl.runtime.routes import Routes
from cronctl.runtime.services import timeout_of
from cronctl.schedule.durations import DAY
from cronctl.temporal.workflows import FORMAT

_HEARTBEAT = 10
"""Seconds of silence after which a run's worker counts as dead."""
_OVERTIME = 120
_MOST_UNSENT = 500_000


def job_in(raw: Json) -> LiveJob:
    return sessions.heartbeat_job(raw["heartbeat"]) if "heartbeat" in raw else read_job(raw, raw["id"])


class Step:
    def __init__(self, book: Json, routes: Routes, heartbeat: int, now: int) -> None:
        self._book, self._routes, self._heartbeat, self._now = book, routes, heartbeat, now
        self._raw: Json = book.get("job") or {}
        self._deleted: bool = book.get("deleted", False)
        self._cursor = Cursor.of(book["cursor"]) if "cursor" in book else Cursor("", now)
        self._claim = Claim.of(book["claim"]) if book.get("claim") else None
        self._outbox = {fields["id"]: Message(**fields) for fields in book.get("outbox", ())}
        self._sending = set(book.get("sending", ()))
        self._asked = set(book.get("asked", ()))
        self._beat_wanted: bool = book.get("beatWanted", False)
        self._awake_since = now if now - (book.get("expected") or now) > DOWNTIME else book.get("awakeSince", now)
        self._memo: Json = {}
        self._logged: list[Run] = []
        self._answers: dict[str, Json] = {}
        self._start: list[Json] = []
        self._job = self._read() if self._raw else None

    def _read(self) -> LiveJob:
        job = job_in(self._raw)
        return job._replace(stopped=True) if self._deleted else job

    def take(self, inbox: list[Json], *, pause: bool) -> Json:
        for news in inbox:
            self._hear(news)
        job = self._job
        if job and not self._claim:
            self._advance(job, self._now, running=False)
            if self._beat_wanted:
                self._cursor = sessions.awaiting_heartbeat(self._cursor, self._heartbeat, self._now)
            if (attempt := self._cursor.pending) and attempt.due <= self._now and not pause and job.active:
                self._begin(job, attempt, fingerprint((job.id, job.created, attempt, self._cursor.definition)))
        if self._cursor.ending and not self._deleted:
            ending = self._cursor.ending
            self._define(None if ending == "delete" else self._raw | {"enabled": False, "state": self._state()})
        return self._answer(pause=pause)

    def _hear(self, news: Json) -> None:
        if "define" in news:
            self._define(news["define"])
            self._memo["defined"] = news["nonce"]
        elif "wake" in news:
            self._beat_wanted = True
            if self._job is None:
                self._define({"heartbeat": news["wake"]})
        elif "request" in news:
            self._serve(news["request"])
        elif "finished" in news:
            self._conclude(news["finished"])
        elif "sent" in news:
            self._sent(self._outbox.pop(news["sent"]), news["error"])

    def _define(self, raw: Json | None) -> None:
        self._raw, self._deleted = raw or self._raw, raw is None
        self._memo["job"] = raw or {}
        if self._raw:
            self._job = self._read()
            old = self._cursor if self._cursor.schedule else None
            self._record(results.placed(self._job, old, self._now, self._routes))

    def _record(self, result: Result) -> None:
        self._cursor = result.cursor
        self._logged += result.entries
        self._outbox |= {message.id: message for message in result.messages}

    def _advance(self, job: LiveJob, until: int, *, running: bool) -> None:
        cursor, passed = policy.advance(job, self._cursor, until, awake_since=self._awake_since, running=running)
        self._record(results.passed_over(job, cursor, passed, self._now, self._routes))

    def _serve(self, request: Json) -> None:
        job = self._job
        if job is None or self._deleted or self._claim:
            self._answers[request["id"]] = results.ALREADY_RUNNING if self._claim else results.GONE
            return
        if request["onlyIfDue"]:
            self._advance(job, self._now, running=False)
        if attempt := policy.requested(self._cursor, self._now, only_if_due=request["onlyIfDue"]):
            self._asked.add(request["id"])
            self._begin(job, attempt, request["id"])
        else:
            self._answers[request["id"]] = results.NOT_DUE

    def _begin(self, job: LiveJob, attempt: Attempt, run_id: str) -> None:
        self._cursor = self._cursor._replace(pending=None) if attempt.number else self._cursor
        self._claim, self._beat_wanted = Claim(run_id, job.id, attempt, self._cursor.schedule, self._now), False
        timeout = (timeout_of(job) or 365 * DAY // 1000) * (1 + len(job.definition["payload"].get("fallbacks", ())))
        session = None if sessions.only_queues(job) else sessions.conversation_of(job)
        work = {"runId": run_id, "job": self._raw, "session": session, "claimed": attempt.number and self._now}
        self._start.append(work | {"timeout": timeout + _OVERTIME, "heartbeat": _HEARTBEAT})

    def _conclude(self, result: Json | None) -> None:
        job, claim, self._claim = self._job, self._claim, None
        assert job and claim
        outcome, ended = INTERRUPTED, self._now
        if result:
            if result["outcome"] is None:  # nothing ran: a heartbeat had no events, or the job changed while it waited
                if result["changed"]:
                    waiting = self._cursor._replace(
                        pending=self._cursor.pending or claim.attempt, schedule=claim.schedule
                    )
                    self._record(results.placed(job, waiting, self._now, self._routes))
                return
            outcome, ended = Outcome(**result["outcome"]), result["ended"]
            claim = claim._replace(started=result["started"])
            # The workflow sleeps through slots that fall during a run, which keeps its history short.
            self._advance(job, min(ended, self._now), running=claim.attempt.number > 0)
        self._record(results.conclude(job, self._cursor, claim, outcome, ended, self._routes))
        self._beat_wanted |= sessions.is_heartbeat(job) and outcome.status == "error"

    def _sent(self, message: Message, failure: Json | None) -> None:
        assert self._job
        self._sending.discard(message.id)
        error = DeliveryError(failure["message"], final=failure["final"]) if failure else None
        again, entry = results.after_sending(message, error, self._now)
        self._outbox |= {again.id: again} if again else {}
        if entry:
            self._record(results.note_delivery(self._job, self._cursor, message, entry, self._routes, over=not again))

    def _state(self) -> Json:
        return policy.state_of(self._job, self._cursor, None) if self._job else {}

    def _answer(self, *, pause: bool) -> Json:
        now, job = self._now, self._job
        # Everything here travels in one payload, which Temporal limits to 2 MB.
        for oldest in [message for message in self._outbox.values() if message.id not in self._sending][:-1]:
            if len(json.dumps(list(self._outbox.values()))) > _MOST_UNSENT:
                self._sent(self._outbox.pop(oldest.id), {"message": "too many replies are waiting", "final": True})
        send = [m for m in self._outbox.values() if m.id not in self._sending and m.due <= now and not pause]
        self._sending |= {message.id for message in send}
        times = [message.due for message in self._outbox.values() if message.id not in self._sending]
        times += filter(None, [policy.next_run(job, self._cursor) if job and not self._claim else None])
        expected = min(times, default=None)
        for entry in self._logged:
            if entry["runId"] in self._asked:
                self._asked.remove(entry["runId"])
                self._answers[entry["runId"]] = {"run": entry}
        book = {
            "job": self._raw,
            "deleted": self._deleted,
            "cursor": self._cursor._asdict(),
            "claim": self._claim and self._claim._asdict(),
            "outbox": [message._asdict() for message in self._outbox.values()],
            "sending": sorted(self._sending),
            "asked": sorted(self._asked),
            "beatWanted": self._beat_wanted,
            "awakeSince": self._awake_since,
            "expected": expected and max(expected, now),
        }
        # A claim alone leaves the memo as it is: each change to it costs the server a write to its search index.
        if self._logged or self._memo:
            self._memo |= {"formatVersion": FORMAT, "state": self._state(), "logged": self._logged}
        return {
            "book": {key: value for key, value in book.items() if key not in self._book or value != self._book[key]},
            "memo": self._memo,
            "start": self._start,
            "send": [message._asdict() for message in send],
            "answers": self._answers,
            "sleep": None if pause or expected is None else max(expected - now, 1) / 1000,
            "over": (self._deleted or job is None) and not self._claim and not self._outbox,
        }
