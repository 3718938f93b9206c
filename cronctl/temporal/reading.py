"""Reading jobs and runs from Temporal, correctly at once and with no worker running.

Temporal's listing lags behind, so each apply first notes its ids in the history of a workflow that never runs, one
for each hour. A job's memo lags behind only while a workflow task is pending; its history then has the newer word.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterable
from datetime import timedelta
from typing import Any, TypeVar

from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from cronctl.jobs.problems import CronctlError
from cronctl.jobs.runs import Run
from cronctl.jobs.tree import Json
from cronctl.schedule.durations import HOUR, MINUTE
from cronctl.schedule.instants import stored_time
from cronctl.temporal.connection import Address
from cronctl.temporal.workflows import FORMAT, JOB

T = TypeVar("T")
_AT_ONCE = 32


async def together(calls: Iterable[Awaitable[T]]) -> list[T]:
    places = asyncio.Semaphore(_AT_ONCE)

    async def limited(call: Awaitable[T]) -> T:
        async with places:
            return await call

    return await asyncio.gather(*map(limited, calls))


class Reader:
    def __init__(self, client: Client, address: Address) -> None:
        self._client, self._address = client, address

    def _value(self, payload: Any) -> Any:
        return self._client.data_converter.payload_converter.from_payload(payload)

    async def _events(self, workflow_id: str, run_id: str | None = None) -> list[HistoryEvent]:
        try:
            return list((await self._client.get_workflow_handle(workflow_id, run_id=run_id).fetch_history()).events)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return []

    def _signals(self, events: Iterable[HistoryEvent]) -> list[Any]:
        sent = (event.workflow_execution_signaled_event_attributes.input.payloads for event in events)
        return [self._value(payloads[0]) for payloads in sent if payloads]

    async def note_ids(self, job_ids: list[str], now: int) -> None:
        await self._client.start_workflow(
            "cronctl-recent",
            id=self._address.workflow_id("recent", str(now // HOUR)),
            task_queue=f"{self._address.queue}-unpolled",
            execution_timeout=timedelta(hours=3),
            start_signal="applied",
            start_signal_args=[job_ids],
        )

    async def job_ids(self, now: int, *, ended_too: bool = False) -> set[str]:
        prefix, queue = (
            self._address.workflow_id("job", ""),
            self._address.queue.replace("\\", "\\\\").replace("'", "\\'"),
        )
        # While a job's history is being cut, its old run may be listed as closed before its new one is listed at all.
        ended = "ExecutionStatus = 'Completed'" if ended_too else f"CloseTime > '{stored_time(now - 2 * MINUTE)}'"
        query = f"WorkflowType = '{JOB}' AND TaskQueue = '{queue}' AND (ExecutionStatus = 'Running' OR {ended})"
        found = {workflow.id.removeprefix(prefix) async for workflow in self._client.list_workflows(query)}
        hours = await together(
            self._events(self._address.workflow_id("recent", str(now // HOUR + step))) for step in (-1, 0, 1)
        )
        return found.union(*(ids for events in hours for ids in self._signals(events)))

    async def job(self, job_id: str) -> tuple[Json | None, str | None]:
        """The job object, if there is one, and the nonce of the last change to it."""
        workflow_id = self._address.workflow_id("job", job_id)
        try:
            described = await self._client.get_workflow_handle(workflow_id).describe()
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return None, None
        if described.status == WorkflowExecutionStatus.CONTINUED_AS_NEW:  # its next run began during the request
            return await self.job(job_id)
        memo = await described.memo()
        if memo.get("formatVersion", FORMAT) > FORMAT:
            raise CronctlError(f"{job_id} is run by a newer cronctl", "upgrade cronctl")
        raw, nonce = memo.get("job"), memo.get("defined")
        if described.status != WorkflowExecutionStatus.RUNNING:
            return None, nonce
        if described.raw_description.HasField("pending_workflow_task"):
            changes = [
                news for news in self._signals(await self._events(workflow_id, described.run_id)) if "define" in news
            ]
            if changes and changes[-1]["nonce"] != nonce:
                return changes[-1]["define"], changes[-1]["nonce"]
        running = [
            activity
            for activity in described.raw_description.pending_activities
            if activity.activity_type.name == "perform"
        ]
        state = memo.get("state", {}) | ({"runningAtMs": running[0].scheduled_time.ToMilliseconds()} if running else {})
        return ({**raw, "state": state} if raw and "heartbeat" not in raw else None), nonce

    async def entries(self, job_id: str) -> AsyncIterator[list[Run]]:
        """Log entries, newest first, a workflow run at a time, as far back as the namespace's retention goes."""
        run_id: str | None = None
        carried: list[Run] = []
        while run_id != "" and (events := await self._events(self._address.workflow_id("job", job_id), run_id)):
            memos = (event.workflow_properties_modified_event_attributes.upserted_memo.fields for event in events)
            own = [entry for memo in memos if "logged" in memo for entry in self._value(memo["logged"])]
            yield own[::-1]
            start = events[0].workflow_execution_started_event_attributes
            carried = self._value(start.input.payloads[0]).get("runs", [])
            run_id = start.continued_execution_run_id
        yield carried[::-1]
