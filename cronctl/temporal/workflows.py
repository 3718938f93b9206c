"""The workflows. They decide nothing, and import nothing of cronctl's.

Every judgement (the time, slots, retries, what to send) is made in the `step` activity, whose answers Temporal
records. A replay therefore does the same whatever has changed since in cronctl or in the time zone data. A change to
the order of commands in this file needs `workflow.patched`; tests/temporal/recorded/ holds histories that must replay.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

Json = dict[str, Any]
FORMAT = 1
JOB, SESSION = "cronctl-job", "cronctl-session"
_LONGEST_HISTORY = 300
_KEPT_RUNS = 50
_ONCE = RetryPolicy(maximum_attempts=1)
_UNTIL_DONE = RetryPolicy(initial_interval=timedelta(seconds=0.5), maximum_interval=timedelta(seconds=5))


async def _errand(name: str, argument: Json, seconds: float = 30) -> Any:
    return await workflow.execute_activity(
        name, argument, start_to_close_timeout=timedelta(seconds=seconds), retry_policy=_UNTIL_DONE
    )


def _is_long(times: int = 1) -> bool:
    info = workflow.info()
    return info.get_current_history_length() > times * _LONGEST_HISTORY or info.is_continue_as_new_suggested()


@workflow.defn(name=JOB, sandboxed=False)
class JobWorkflow:
    """One job. Its memo shows the job and its state, so that reading them needs no worker."""

    def __init__(self) -> None:
        self._inbox: list[Json] = []
        self._answers: dict[str, Json] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @workflow.signal
    def tell(self, news: Json) -> None:
        self._inbox.append(news)

    @workflow.update
    async def ask(self, request: Json) -> Json:
        self._inbox.append({"request": request})
        await workflow.wait_condition(lambda: request["id"] in self._answers)
        return self._answers.pop(request["id"])

    @workflow.run
    async def run(self, carried: Json) -> None:
        book, runs = carried.get("book", {}), carried.get("runs", [])
        while True:
            inbox, self._inbox = self._inbox, []
            # A job that is never idle is made to pause, or its history could not be cut.
            pause = _is_long(2) and bool(inbox or self._tasks)
            step = await workflow.execute_local_activity(
                "step", {"book": book, "inbox": inbox, "pause": pause}, start_to_close_timeout=timedelta(seconds=30)
            )
            book, runs = book | step["book"], [*runs, *step["memo"].get("logged", ())][-_KEPT_RUNS:]
            self._answers |= step["answers"]
            if step["memo"]:
                workflow.upsert_memo(step["memo"])
            for work in (*map(self._perform, step["start"]), *map(self._send, step["send"])):
                self._tasks.add(task := asyncio.create_task(work))
                task.add_done_callback(self._tasks.discard)
            if not self._tasks and (step["over"] or _is_long()):
                await workflow.wait_condition(lambda: bool(self._inbox) or workflow.all_handlers_finished())
                if not self._inbox and step["over"]:
                    return
                if not self._inbox:
                    memo = {key: value for key, value in workflow.memo().items() if key != "logged"}
                    workflow.continue_as_new({"formatVersion": FORMAT, "book": book, "runs": runs}, memo=memo)
            with suppress(TimeoutError):
                await workflow.wait_condition(lambda: bool(self._inbox), timeout=step["sleep"])

    async def _perform(self, work: Json) -> None:
        if work["session"]:
            work = work | await _errand("open_session", work)
        result = None
        with suppress(ActivityError):  # its worker died; the step records the run as interrupted
            result = await workflow.execute_activity(
                "perform",
                work,
                task_queue=f"{workflow.info().task_queue}-runs",
                start_to_close_timeout=timedelta(seconds=work["timeout"]),
                heartbeat_timeout=timedelta(seconds=work["heartbeat"]),
                retry_policy=_ONCE,
            )
        if work["session"] or result is None:
            await _errand("wind_up", work | {"result": result})
        self._inbox.append({"finished": result})

    async def _send(self, message: Json) -> None:
        self._inbox.append({"sent": message["id"], "error": await _errand("send", message, 150)})


@workflow.defn(name=SESSION, sandboxed=False)
class SessionWorkflow:
    """One conversation: its messages, its waiting events, and whose turn it is. Every update may be repeated."""

    @workflow.init
    def __init__(self, carried: Json) -> None:
        self._state: Json = {
            "formatVersion": FORMAT,
            "messages": [],
            "events": [],
            "taken": [],
            "holder": None,
        } | carried

    @workflow.update
    def queue(self, event: Json) -> None:
        events = self._state["events"]
        if event["id"] not in [other["id"] for other in (*events, *self._state["taken"])]:
            events.append(event)
            for surplus in [other for other in events if other["job"] == event["job"]][: -event["most"]]:
                events.remove(surplus)

    @workflow.update
    def open(self, turn: Json) -> Json:
        state = self._state
        if state["holder"] is None:
            state["holder"] = turn["id"]
            if turn["takesEvents"]:
                state["taken"], state["events"] = state["events"], []
        return {"history": state["messages"], "events": [event["text"] for event in state["taken"]]}

    @open.validator
    def _only_when_free(self, turn: Json) -> None:
        """A refused update leaves no trace in the history, however long the wait."""
        if self._state["holder"] not in (None, turn["id"]):
            raise ValueError("another turn is under way")

    @workflow.update
    def close(self, turn: Json) -> None:
        state = self._state
        if state["holder"] == turn["id"]:
            events = state["taken"] + state["events"] if turn["putBack"] else state["events"]
            state |= {"messages": turn["messages"], "events": events, "taken": [], "holder": None}

    @workflow.run
    async def run(self, carried: Json) -> None:
        await workflow.wait_condition(lambda: _is_long() or workflow.info().get_current_history_size() > 2_000_000)
        workflow.continue_as_new(self._state)
