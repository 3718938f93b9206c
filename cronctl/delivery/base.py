from collections.abc import Sequence
from typing import NamedTuple, Protocol

from cronctl.jobs.tree import Json

TIMEOUT = 30


class Message(NamedTuple):
    """Something to send, and how sending it has gone so far."""

    id: str
    """Stays the same over retries, so that a receiver can drop a repeat."""
    kind: str
    """`reply`, whose fate is the run's delivery status; or `copy` or `alert`."""
    route: Json
    """`mode`, `channel`, `to` and the like, as in a job's `delivery`."""
    text: str
    run: Json
    """The run that it is about."""
    agent_id: str = "main"
    other_routes: Sequence[Json] = ()
    """For an alert: where to try next, if `route` fails for good."""
    tries: int = 0
    due: int = 0


class DeliveryError(Exception):
    def __init__(self, message: str, *, final: bool = False) -> None:
        super().__init__(message)
        self.final = final
        """Trying again cannot help."""


class Courier(Protocol):
    def send(self, message: Message) -> None:
        """One try. Raises DeliveryError."""
