from collections.abc import Sequence
from typing import NamedTuple, Protocol

from cronctl.jobs.tree import Json
from cronctl.system.commands import Watch


class Turn(NamedTuple):
    job_id: str
    agent_id: str
    prompt: str
    payload: Json
    """The job's `model`, `fallbacks` and `thinking` are read from here."""
    timeout: float
    """Seconds; 0 is no limit."""
    session: str | None = None
    """`main`, a session's name, or None for a fresh context."""
    history: Sequence[Json] = ()
    """The session's earlier messages, each a `role` and `content`."""


class Reply(NamedTuple):
    text: str
    facts: Json
    """What the run log should say of it: `provider`, `model`, `usage`."""


class AgentError(Exception):
    def __init__(self, message: str, *, retry_after: int = 0, facts: Json | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """The milliseconds that the provider asked us to wait."""
        self.facts = facts or {}


class Agent(Protocol):
    def refusal(self, payload: Json) -> str:
        """Why it cannot honour this payload, with the fix; empty if it can."""

    def answer(self, turn: Turn, watch: Watch) -> Reply:
        """One attempt. When it returns or raises, the work has stopped. Raises AgentError or Cancelled."""


def usage(input_tokens: int, output_tokens: int) -> Json:
    return {"input_tokens": input_tokens, "output_tokens": output_tokens, "total_tokens": input_tokens + output_tokens}
