"""Where a job's replies and alerts go."""

from typing import NamedTuple

from cronctl.jobs.job import LiveJob
from cronctl.jobs.tree import Json, without

_ADDRESS = ("mode", "channel", "to", "threadId", "accountId")


class Routes(NamedTuple):
    """The routes that `runtime` sets."""

    main: Json | None = None
    alerts: Json | None = None

    def for_reply(self, job: LiveJob) -> Json | None:
        delivery: Json | None = job.definition.get("delivery")
        if delivery is None:  # a main-session job; one that waits for the heartbeat has no reply yet
            return self.main if job.definition["wakeMode"] == "now" else None
        if delivery["mode"] == "none":
            return None
        route = without(delivery, "failureDestination", "completionDestination")
        unaddressed = route["mode"] == "announce" and "to" not in route
        return route | self.main if unaddressed and self.main and _same_channel(route, self.main) else route

    def for_alert(self, job: LiveJob) -> list[Json]:
        """Best first. An alert that cannot be sent by one goes on to the next."""
        rules, delivery = job.definition.get("failureAlert", {}), job.definition.get("delivery", {})
        if rules is False:
            return []
        own = [delivery] if delivery.get("mode") in ("announce", "webhook") else []
        named = [
            _completed(route, delivery)
            for route in (rules, delivery.get("failureDestination", {}))
            if _is_addressed(route)
        ]
        found = filter(None, (*named, self.alerts, *filter(_is_addressed, own), self.main, *own))
        return list({destination(route): {k: route[k] for k in _ADDRESS if k in route} for route in found}.values())


def destination(route: Json) -> str:
    return f"{route.get('channel', 'last')} {route.get('to')}"


def _is_addressed(route: Json) -> bool:
    return "to" in route or "channel" in route


def _same_channel(route: Json, other: Json) -> bool:
    return route.get("channel", "last") in ("last", other.get("channel"))


def _completed(route: Json, delivery: Json) -> Json:
    """A chat route takes what it leaves out from the job's own announcement."""
    both_chats = route.get("mode") != "webhook" and delivery.get("mode") == "announce"
    return (
        without(delivery, *["threadId"] * ("to" in route)) | route
        if both_chats and _same_channel(route, delivery)
        else route
    )
