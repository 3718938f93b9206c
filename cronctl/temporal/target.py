"""Jobs on a Temporal server: one workflow each."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Coroutine, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from itertools import count
from typing import Any, TypeVar

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.exceptions import TemporalError

from cronctl.jobs import runs
from cronctl.jobs.job import LiveJob
from cronctl.jobs.normal import fingerprint
from cronctl.jobs.problems import CronctlError, plural
from cronctl.jobs.tree import Json, put
from cronctl.openclaw.history import finished_runs
from cronctl.openclaw.stored import read_jobs
from cronctl.plan.changes import Change
from cronctl.project.scaffold import slug
from cronctl.system.clock import Clock
from cronctl.system.files import encode_json
from cronctl.targets.base import Progress
from cronctl.targets.objects import changed_object, changed_state
from cronctl.temporal.connection import Address
from cronctl.temporal.reading import Reader, together

T = TypeVar("T")
_MOST_BYTES = 250_000
_VISIBLE_WITHIN = 60
_POLLED_WITHIN = 75
"""Seconds. A worker's long poll lasts a minute."""


class TemporalTarget:
    keeps_runtime = True
    binds_env = False

    def __init__(self, address: Address, label: str, clock: Clock) -> None:
        self.address, self.label, self._clock = address, label, clock
        self.identity = f"temporal:{address.host.replace('localhost', '127.0.0.1')}/{address.namespace}/{address.queue}"
        self._ids: set[str] = set()

    @cached_property
    def _loop(self) -> asyncio.Runner:
        return asyncio.Runner()

    @cached_property
    def _client(self) -> Client:
        return self._wait(self.address.connect(self.label))

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self._client, self.address)

    def _wait(self, call: Coroutine[Any, Any, T]) -> T:
        try:
            return self._loop.run(call)
        except TemporalError as error:
            raise CronctlError(f"Temporal at {self.label}: {error}") from None

    def read(self) -> list[LiveJob]:
        ids = sorted(self._wait(self._reader.job_ids(self._clock())))
        live = read_jobs(raw for raw, _ in self._wait(together(map(self._reader.job, ids))) if raw)
        self._ids = {job.id for job in live}
        return live

    def warnings(self) -> list[str]:
        return []

    def refusals(self, change: Change) -> list[str]:
        return (
            [f"on Temporal a job is at most {_MOST_BYTES // 1000} kB"]
            if len(encode_json(change.after)) > _MOST_BYTES
            else []
        )

    def writing(self) -> AbstractContextManager[object]:
        return nullcontext()

    def carry_out(self, changes: Sequence[Change], now: int, progress: Progress) -> None:
        placed = [(change, change.live.id if change.live else self._new_id(change)) for change in changes]
        self._wait(self._reader.note_ids([job_id for change, job_id in placed if not change.live], now))
        for deleting in (False, True):
            batch = [(change, job_id) for change, job_id in placed if (change.action == "delete") == deleting]
            self._wait(together(self._define(change, job_id, now, progress) for change, job_id in batch))

    def _new_id(self, change: Change) -> str:
        """Two applies that race choose the same id, and so make one job."""
        assert change.mark
        ids = (f"{slug(change.id)}-{fingerprint((*change.mark[:2], number))[:8]}" for number in count())
        return next(job_id for job_id in ids if job_id not in self._ids)

    async def _define(self, change: Change, job_id: str, now: int, progress: Progress) -> None:
        raw = None
        if change.job:
            raw = changed_object(change, job_id, now)
            if change.action != "adopt":
                raw = put(
                    raw | {"state": changed_state(change, raw, now)},
                    ("cronctl", "env"),
                    list(change.job.templates.items()),
                )
        known = (await self._reader.job(job_id))[1] if change.live else None
        await self.address.tell(self._client, job_id, {"define": raw, "nonce": os.urandom(8).hex()})
        # A signal that arrives during a workflow task shows in the history only once that task has ended.
        deadline = time.monotonic() + _VISIBLE_WITHIN
        while change.live and (await self._reader.job(job_id))[1] == known and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        progress.done(change)

    def history(self, job_id: str) -> Iterator[runs.Run]:
        def entries(pages: AsyncIterator[list[runs.Run]]) -> Iterator[runs.Run]:
            async def next_page() -> list[runs.Run] | None:
                return await anext(pages, None)

            while (page := self._wait(next_page())) is not None:
                yield from page

        return finished_runs(entries(self._reader.entries(job_id)))

    def latest_runs(self, limit: int) -> list[runs.Run]:
        return runs.newest(map(self.history, self._wait(self._reader.job_ids(self._clock(), ended_too=True))), limit)

    def scheduler(self) -> str | None:
        request = DescribeTaskQueueRequest(
            namespace=self.address.namespace,
            task_queue=TaskQueue(name=self.address.queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        pollers = self._wait(self._client.workflow_service.describe_task_queue(request)).pollers
        workers = sum(
            self._clock() - poller.last_access_time.ToMilliseconds() < _POLLED_WITHIN * 1000 for poller in pollers
        )
        return plural(workers, "worker") if workers else None

    def run_now(self, job: LiveJob, *, only_if_due: bool) -> Json:
        deadline = time.monotonic() + 3  # one may be just starting
        while not self.scheduler():
            if time.monotonic() > deadline:
                raise CronctlError(f"no worker is running for {self.label}", "start one with cronctl serve")
            time.sleep(0.1)
        handle = self._client.get_workflow_handle(self.address.workflow_id("job", job.id))
        return dict(self._wait(handle.execute_update("ask", {"id": runs.new_run_id(), "onlyIfDue": only_if_due})))

    def close(self) -> None:
        for name in ("_reader", "_client"):
            self.__dict__.pop(name, None)
        if loop := self.__dict__.pop("_loop", None):
            loop.close()
