"""The jobs, where each has got to, and which to look at next: the ledger's cursors, in memory."""

import heapq
from collections.abc import Iterable

from cronctl.jobs.job import LiveJob
from cronctl.runtime import policy, sessions
from cronctl.runtime.ledger import Ledger
from cronctl.runtime.policy import Cursor
from cronctl.runtime.results import Result, placed
from cronctl.runtime.routes import Routes
from cronctl.schedule.durations import DAY

_REMEMBERED = 7 * DAY


class Board:
    """Changes go to the ledger's open transaction. If that fails to commit, the board is thrown away and rebuilt."""

    def __init__(self, ledger: Ledger, routes: Routes) -> None:
        self._ledger, self._routes = ledger, routes
        self.jobs: dict[str, LiveJob] = {}
        self.cursors = ledger.cursors()
        self.ready: dict[str, None] = {}
        """Jobs with an attempt that is due, in the order in which they came due."""
        self.unsaved: set[str] = set()
        """Jobs whose state in the store may be behind."""
        self._looks: dict[str, int] = {}
        self._heap: list[tuple[int, str]] = []

    def load(self, jobs: Iterable[LiveJob], now: int) -> None:
        beating = {job_id[1:] for job_id in self.cursors if job_id[0] == "@"}
        fresh = {job.id: job for job in (*map(sessions.heartbeat_job, beating), *jobs)}
        for job_id in self.cursors.keys() - fresh.keys():
            # It is kept for a while, or a store restored from a backup would run its last slot again.
            if self.cursors[job_id].through < now - _REMEMBERED:
                self._ledger.forget(job_id)
                del self.cursors[job_id]
        known, self.jobs = self.jobs, {job.id: job for job in fresh.values() if job.definition}
        self.ready = {job_id: None for job_id in self.ready if job_id in self.jobs}
        self._looks = {job_id: at for job_id, at in self._looks.items() if job_id in self.jobs}
        for job in self.jobs.values():
            was = known.get(job.id)
            if was is None or was.definition != job.definition or was.state != job.state or was.created != job.created:
                self._place(job, now)

    def _place(self, job: LiveJob, now: int) -> None:
        self.commit(job.id, result := placed(job, self.cursors.get(job.id), now, self._routes), now)
        self._look_at(job.id, policy.next_run(job, result.cursor))  # even one that is due is first checked for lateness
        self.ready.pop(job.id, None)

    def heartbeat(self, agent_id: str, now: int) -> LiveJob:
        if (job_id := sessions.heartbeat_id(agent_id)) not in self.jobs:
            self.jobs[job_id] = sessions.heartbeat_job(agent_id)
            self._place(self.jobs[job_id], now)
        return self.jobs[job_id]

    def commit(self, job_id: str, result: Result, now: int) -> None:
        if result.entries:
            self._ledger.log(result.entries)
        for message in result.messages:
            self._ledger.post(message)
        if job_id in self.jobs:
            self.move(job_id, result.cursor, now)

    def move(self, job_id: str, cursor: Cursor, now: int) -> None:
        if cursor != self.cursors.get(job_id):
            self._ledger.set_cursor(job_id, cursor)
            self.cursors[job_id] = cursor
        self.unsaved.add(job_id)
        self._look_at(job_id, policy.next_look(self.jobs[job_id], cursor, now))
        if cursor.pending and cursor.pending.due <= now:
            self.ready[job_id] = None
        else:
            self.ready.pop(job_id, None)

    def _look_at(self, job_id: str, at: int | None) -> None:
        if at is None:
            self._looks.pop(job_id, None)
        elif self._looks.get(job_id) != at:
            self._looks[job_id] = at
            heapq.heappush(self._heap, (at, job_id))
            if len(self._heap) > 2 * len(self._looks) + 100:
                self._heap = sorted((at, job_id) for job_id, at in self._looks.items())

    def look_again(self, job_ids: Iterable[str], now: int) -> None:
        for job_id in job_ids:
            self._look_at(job_id, now)

    def next_look(self) -> int | None:
        while self._heap and self._looks.get(self._heap[0][1]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def take_due(self, now: int) -> list[str]:
        due = []
        while (at := self.next_look()) is not None and at <= now:
            due.append(job_id := heapq.heappop(self._heap)[1])
            del self._looks[job_id]
        return due
