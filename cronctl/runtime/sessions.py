"""Conversations, and the heartbeat that takes a main session's waiting events. Pure."""

from collections.abc import Sequence

from cronctl.jobs.job import LiveJob
from cronctl.jobs.tree import Json
from cronctl.runtime.policy import Attempt, Cursor
from cronctl.runtime.results import Outcome, agent_of
from cronctl.schedule.slots import Interval

MOST_EVENTS = 50
"""Waiting at once from one job. Past that the oldest go, which loses little: one job's events all say the same."""
_MOST_MESSAGES = 40
_MOST_CHARACTERS = 60_000


def session_of(job: LiveJob) -> str | None:
    target, kind = job.definition["sessionTarget"], job.definition["payload"]["kind"]
    if target == "isolated" or kind == "command":
        return None
    return str(job.definition["sessionKey"] if target == "current" else target.removeprefix("session:"))


def conversation_of(job: LiveJob) -> str | None:
    session = session_of(job)
    return session and f"{agent_of(job)}:{session}"


def only_queues(job: LiveJob) -> bool:
    return bool(job.definition["payload"]["kind"] == "systemEvent" and job.definition["wakeMode"] != "now")


def takes_events(job: LiveJob) -> bool:
    return job.definition["payload"]["kind"] == "systemEvent" and not only_queues(job)


def heartbeat_id(agent_id: str) -> str:
    return f"@{agent_id}"


def heartbeat_job(agent_id: str) -> LiveJob:
    """A job with no schedule and no text of its own. Being a job gives it claims, retries, alerts and a run log."""
    name = f"main session of agent {agent_id}"
    definition = {
        "name": name,
        "enabled": True,
        "agentId": agent_id,
        "schedule": {"kind": "heartbeat"},
        "sessionTarget": "main",
        "wakeMode": "now",
        "payload": {"kind": "systemEvent"},
    }
    return LiveJob(heartbeat_id(agent_id), name, {}, {}, None, definition)


def is_heartbeat(job: LiveJob) -> bool:
    return bool(job.definition["schedule"]["kind"] == "heartbeat")


def awaiting_heartbeat(cursor: Cursor, every: int, now: int) -> Cursor:
    """For a heartbeat with events waiting."""
    beat = Interval(every, 0).after(max(now, cursor.quiet_until - 1)) or now
    return cursor if cursor.pending else cursor._replace(pending=Attempt(beat, 1, beat))


def prompt_of(job: LiveJob, events: Sequence[str]) -> str:
    payload = job.definition["payload"]
    if payload["kind"] != "systemEvent":
        return str(payload.get("message", ""))
    texts = [*events, payload["text"]] if "text" in payload else events
    return "\n\n".join(f"Scheduled event: {text}" for text in texts)


def remembered(history: Sequence[Json], prompt: str, outcome: Outcome) -> list[Json]:
    """A failed turn leaves no trace, as it will be made again. An interrupted one will not, so its prompt stays."""
    said = [("user", prompt), ("assistant", outcome.text)][: {"ok": 2, "interrupted": 1, "error": 0}[outcome.status]]
    messages = [*history, *({"role": role, "content": text[: _MOST_CHARACTERS // 2]} for role, text in said if text)]
    del messages[:-_MOST_MESSAGES]
    while messages and (messages[0]["role"] != "user" or sum(len(m["content"]) for m in messages) > _MOST_CHARACTERS):
        del messages[0]
    return messages
