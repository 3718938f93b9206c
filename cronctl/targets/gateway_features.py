"""What a particular gateway can do, found by asking it, and what it would refuse."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from cronctl.jobs.meaning import routes
from cronctl.jobs.normal import Definition, one_shot_time
from cronctl.jobs.problems import dotted
from cronctl.jobs.tree import Json, get, leaves, put
from cronctl.openclaw.rpc import Gateway, Refused
from cronctl.plan.changes import Change
from cronctl.schedule.durations import DAY, SECOND

# What 2026.2.19, the oldest release supported, stores. A gateway that is not current is asked about anything more.
_BASIC = {
    "schedule": {"kind", "expr", "tz", "staggerMs", "at", "everyMs", "anchorMs"},
    "payload": {"kind", "text", "message", "model", "thinking", "timeoutSeconds", "allowUnsafeExternalContent"},
    "delivery": {"mode", "channel", "to", "bestEffort"},
}
_BASIC_TOP = {"name", "description", "enabled", "deleteAfterRun", "agentId", "sessionKey", "wakeMode", "sessionTarget"}
_NO_SUCH_JOB = "cronctl-feature-check"
_FURTHEST = 3652 * DAY


class Features:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self.status: Json = gateway.call("cron.status")
        self._accepted: dict[str, bool] = {}

    @property
    def current(self) -> bool:
        """It stores every field of the schema, takes null to clear one, and keeps a one-shot that is run by hand."""
        return "triggersEnabled" in self.status

    def refusals(self, change: Change, now: int) -> Iterator[str]:
        after = change.after
        if change.action not in ("create", "update"):
            return
        if (at := one_shot_time(after)) and at > now + _FURTHEST and change.before.get("schedule") != after["schedule"]:
            yield "a gateway takes no one-shot more than ten years ahead"
        if change.before and change.before.get("owner") != after.get("owner"):
            yield "a gateway cannot change a job's owner; keep the live one, or delete the job and add it again"
        if self.current:
            yield from _conflicts(after)
            yield from self._unknown_names(after)
        elif unknown := list(self._unstorable(after)):
            yield f"this gateway cannot store {', '.join(unknown)}; remove it, or upgrade OpenClaw"

    def _unstorable(self, definition: Definition) -> Iterator[str]:
        for section in ("schedule", "payload"):
            fields = definition[section]
            if fields["kind"] not in ("cron", "every", "at", "agentTurn", "systemEvent"):
                if not self._accepts(fields["kind"], {section: fields}):
                    yield f"a {section} of kind {fields['kind']}"
                definition = {**definition, section: {"kind": fields["kind"]}}
        if definition["sessionTarget"] not in ("main", "isolated") and not self._gateway.offers("sessions.create"):
            yield f"sessionTarget: {definition['sessionTarget']}"
        for path, value in leaves(definition):
            if path[0] not in _BASIC_TOP and not (len(path) == 2 and path[1] in _BASIC.get(path[0], ())):
                base = {"payload": {"kind": definition["payload"]["kind"]}} if path[0] == "payload" else {}
                if not self._accepts(dotted(path), put(base, path, value)):
                    yield dotted(path)

    def _accepts(self, feature: str, patch: Json) -> bool:
        """A gateway checks a patch against its schema before it looks for the job, so this changes nothing."""
        if feature not in self._accepted:
            self._accepted[feature] = True
            try:
                self._gateway.call("cron.update", {"id": _NO_SUCH_JOB, "patch": patch})
            except Refused as error:
                self._accepted[feature] = _NO_SUCH_JOB in error.said or error.retry_after is not None
        return self._accepted[feature]

    def _unknown_names(self, definition: Definition) -> Iterator[str]:
        if (agent := definition.get("agentId")) and self._agents:
            if agent not in (known := [found["id"] for found in self._agents["agents"]]):
                yield f"the gateway has no agent {agent!r}; it has {', '.join(known)}"
            elif definition["payload"]["kind"] == "systemEvent" and agent != self._agents["defaultId"]:
                yield f"only the default agent, {self._agents['defaultId']}, takes main-session events"
        for _, route in routes(definition):
            channel = route.get("channel", "last") if route.get("mode", "announce") == "announce" else "last"
            # With no channel set up at all, a gateway takes any that it has heard of.
            if channel != "last" and self._channels and channel not in self._channels:
                yield f"the gateway has no channel {channel!r} set up; it has {', '.join(self._channels)}"

    @cached_property
    def _agents(self) -> Json | None:
        with suppress(Refused):
            return dict(self._gateway.call("agents.list"))
        return None

    @cached_property
    def _channels(self) -> list[str] | None:
        with suppress(Refused):
            return list(self._gateway.call("channels.status")["channels"])
        return None


def _conflicts(definition: Definition) -> Iterator[str]:
    schedule, kind = definition["schedule"], definition["payload"]["kind"]
    if "" in definition["payload"].get("argv", ()):
        yield "a gateway takes no empty argument in argv"
    if "pacing" in definition and schedule["kind"] not in ("every", "cron"):
        yield "pacing needs an every or cron schedule"
    if "trigger" in definition:
        if schedule["kind"] not in ("every", "cron", "stream") or schedule.get("everyMs", 30 * SECOND) < 30 * SECOND:
            yield "a trigger needs a cron or stream schedule, or an interval of 30s or more"
        if kind == "script" or not get(definition, ("trigger", "script")):
            yield "a trigger needs a script of its own, and a payload that is not one"
    if schedule["kind"] == "stream" and kind == "command":
        yield "a stream schedule cannot run a command payload"
