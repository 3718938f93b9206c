"""What a worker does for the workflows. `${env:…}` is filled in here, and nothing filled in is handed back."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from temporalio import activity
from temporalio.client import Client, WithStartWorkflowOperation
from temporalio.common import WorkflowIDConflictPolicy

from cronctl.delivery.base import DeliveryError, Message
from cronctl.jobs import secrets
from cronctl.jobs.job import Job, LiveJob
from cronctl.jobs.problems import CronctlError
from cronctl.jobs.runs import Run
from cronctl.jobs.tree import Json
from cronctl.runtime import sessions
from cronctl.runtime.results import INTERRUPTED, SUMMARY, Outcome, agent_of
from cronctl.runtime.services import Services, Task
from cronctl.system import commands, processes
from cronctl.system.clock import Clock
from cronctl.temporal.connection import Address
from cronctl.temporal.reading import Reader
from cronctl.temporal.step import Step, job_in
from cronctl.temporal.workflows import SESSION

_PROMPTLY = 1000
"""A run that waited longer than this for a worker checks that its job is still the same."""
_LONGEST_REPLY = 40_000


class Activities:
    def __init__(
        self,
        client: Client,
        address: Address,
        services: Services,
        environ: Mapping[str, str],
        clock: Clock,
        on_logged: Callable[[Run], None],
    ) -> None:
        self._client, self._address, self._services, self._environ = client, address, services, environ
        self._clock, self._on_logged = clock, on_logged
        self._threads = ThreadPoolExecutor(services.concurrency)
        self.running = 0

    @activity.defn
    async def step(self, given: Json) -> Json:
        step = Step(given["book"], self._services.written_routes, self._services.heartbeat, self._clock())
        answer = step.take(given["inbox"], pause=given["pause"])
        for entry in answer["memo"].get("logged", ()):
            self._on_logged(entry)
        return answer

    @activity.defn
    async def perform(self, work: Json) -> Json:
        job, started = job_in(work["job"]), self._clock()
        if sessions.is_heartbeat(job) and not work["events"]:
            return {"outcome": None, "changed": False}
        if work["claimed"] and started - work["claimed"] > _PROMPTLY and not sessions.is_heartbeat(job):
            current, _ = await Reader(self._client, self._address).job(job.id)
            if current is None or job_in(current).definition != job.definition:
                return {"outcome": None, "changed": True}
        watch = commands.Watch(work["runId"], threading.Event())
        running = asyncio.wrap_future(self._threads.submit(self._perform, job, work, watch))
        self.running += 1
        try:
            while not (await asyncio.wait([running], timeout=1))[0]:
                activity.heartbeat()
        except asyncio.CancelledError:  # the worker is stopping, or the server has given this run up
            watch.cancel.set()
        finally:
            self.running -= 1
        outcome = await running
        if outcome.status == "ok" and sessions.only_queues(job):
            await self._queue(job, work["runId"], outcome.text)
        return {"outcome": outcome._asdict(), "started": started, "ended": self._clock()}

    def _perform(self, job: LiveJob, work: Json, watch: commands.Watch) -> Outcome:
        templates = job.templates
        try:
            bound = job._replace(
                definition=Job(job.id, job.definition, templates=templates).bound(self._environ).definition
            )
        except CronctlError as error:
            return Outcome("error", error=f"on this worker, {error}")
        outcome = self._services.perform(Task(bound, _prompt(job, work), work.get("history", ())), watch)
        redact = secrets.Redactor(self._environ[name] for name in secrets.private_names(list(templates.values())))
        outcome = Outcome(**redact.deep(outcome._asdict()))
        text = outcome.text[:_LONGEST_REPLY] + "…" * (len(outcome.text) > _LONGEST_REPLY)
        return outcome._replace(text=text, summary=outcome.summary[: SUMMARY + 1], error=outcome.error[: SUMMARY + 1])

    async def _session(self, name: str, update: str, argument: Json) -> Any:
        start: WithStartWorkflowOperation[Any, Any] = WithStartWorkflowOperation(
            SESSION,
            {},
            id=self._address.workflow_id("session", name),
            task_queue=self._address.queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        )
        return await self._client.execute_update_with_start_workflow(update, argument, start_workflow_operation=start)

    async def _queue(self, job: LiveJob, run_id: str, text: str) -> None:
        event = {"id": run_id, "job": job.id, "text": text, "most": sessions.MOST_EVENTS}
        await self._session(str(sessions.conversation_of(job)), "queue", event)
        await self._wake(agent_of(job))

    async def _wake(self, agent_id: str) -> None:
        await self._address.tell(self._client, sessions.heartbeat_id(agent_id), {"wake": agent_id})

    @activity.defn
    async def open_session(self, work: Json) -> Json:
        """Fails, and so is tried again, while another turn has the conversation."""
        turn = {"id": work["runId"], "takesEvents": sessions.takes_events(job_in(work["job"]))}
        return dict(await self._session(work["session"], "open", turn))

    @activity.defn
    async def wind_up(self, work: Json) -> None:
        job, result = job_in(work["job"]), work["result"]
        if result is None:  # if the dead worker was on this host, its command may still be running
            await asyncio.to_thread(processes.kill_runs, {work["runId"]})
        if work["session"]:
            outcome = Outcome(**result["outcome"] or {"status": "error"}) if result else INTERRUPTED
            messages = sessions.remembered(work["history"], _prompt(job, work), outcome)
            failed = outcome.status == "error"
            await self._session(
                work["session"], "close", {"id": work["runId"], "messages": messages, "putBack": failed}
            )
            if failed and work["events"] and not sessions.is_heartbeat(job):
                await self._wake(agent_of(job))

    @activity.defn
    async def send(self, fields: Json) -> Json | None:
        message = Message(**fields)
        try:
            filled = message._replace(route=secrets.expand(message.route, self._environ))
            error = await asyncio.to_thread(self._services.send, filled)
        except CronctlError as unset:
            error = DeliveryError(f"on this worker, {unset}")
        return {"message": str(error), "final": error.final} if error else None


def _prompt(job: LiveJob, work: Json) -> str:
    return sessions.prompt_of(job, work.get("events", ()))
