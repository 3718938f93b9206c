"""An OpenClaw gateway's own channels."""

from cronctl.delivery.base import DeliveryError, Message
from cronctl.jobs.tree import Json, get
from cronctl.openclaw.access import Access
from cronctl.openclaw.rpc import Gateway


class GatewayCourier:
    def __init__(self, access: Access) -> None:
        self._access = access

    def send(self, message: Message) -> None:
        with Gateway(self._access) as gateway:
            route = message.route if "to" in message.route else _last_route(gateway, message)
            address = {
                key: str(route[key])
                for key in ("channel", "to", "accountId", "threadId")
                if route.get(key) not in (None, "last")
            }
            # A gateway replays a key's result, a failure too, so each failed try is followed by a new key.
            gateway.call(
                "send", {**address, "message": message.text, "idempotencyKey": f"{message.id}-{message.tries}"}
            )


def _last_route(gateway: Gateway, message: Message) -> Json:
    """Whoever last wrote to the agent's main session."""
    key = gateway.session_key(message.agent_id, "main")
    sessions = gateway.call("sessions.list", {"search": key})["sessions"]
    last = next((get(session, ("deliveryContext",)) for session in sessions if session.get("key") == key), None) or {}
    if not last.get("to") or message.route.get("channel", "last") not in ("last", last.get("channel")):
        raise DeliveryError(
            "no recipient is set, and nobody has written to the main session on that channel", final=True
        )
    return last
