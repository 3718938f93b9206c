"""The store, as the scheduler sees it: read when it changes, and given each job's `state` in batches."""

import logging
from collections.abc import Mapping

from cronctl.jobs.job import LiveJob
from cronctl.jobs.problems import InvalidFiles
from cronctl.openclaw.install import StoreGuard
from cronctl.openclaw.store import Contents, Store
from cronctl.runtime import policy
from cronctl.runtime.board import Board

log = logging.getLogger("cronctl")


class Mirror:
    def __init__(self, store: Store, guard: StoreGuard) -> None:
        self.store, self.guard = store, guard
        self._version: object = None
        self._contents: Contents | None = None
        self.jobs: list[LiveJob] = []
        self.broken = ""
        """Why the store cannot be read just now. The last good jobs go on meanwhile."""

    def forget(self) -> None:
        self._version = None

    def refresh(self) -> bool:
        """Whether there are new jobs to load."""
        if (version := self.store.version()) == self._version:
            return False
        self.guard.check_readable()
        try:
            contents = self.store.read()
        except InvalidFiles as error:
            if self._contents is None:
                raise
            if str(error) != self.broken:
                log.error("%s; the jobs last read go on", error)
            self._version, self.broken = version, str(error)
            return False
        self._version, self._contents, self.jobs, self.broken = version, contents, contents.jobs(), ""
        return True

    def save(self, board: Board, running: Mapping[str, int], now: int) -> None:
        """Under the store's lock, and straight after a `refresh`."""
        contents = self._contents
        assert contents
        gone, ended = [], False
        for job_id in board.unsaved:
            job, cursor = board.jobs.get(job_id), board.cursors.get(job_id)
            if job is None or cursor is None or not job.raw:
                continue
            if cursor.ending == "delete":
                gone.append(job)
                continue
            state = policy.state_of(job, cursor, running.get(job_id))
            if disabling := bool(cursor.ending):
                job.raw["enabled"] = False
                ended = contents.jobs_changed = True
            if state != job.state or disabling:
                contents.set_state(job_id, job.raw, state, now if disabling else None)
                board.jobs[job_id] = job._replace(state=state)
        contents.remove(gone)
        if contents.jobs_changed or contents.side_changed:
            self._version = None  # should the write fail, what is in memory is no longer what is on disk
            self.store.write(contents)
            if not (ended or gone):
                self._version = self.store.version()
        board.unsaved.clear()
