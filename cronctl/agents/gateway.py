"""An OpenClaw gateway's agent, with its real tools and its own conversations.

A gateway's status for a turn cannot be taken as it is. 2026.2.19 calls a timeout or a provider's error `ok`, with the
notice as the reply; 2026.9.6 calls a deliberate NO_REPLY an error. `_reply` sorts that out.
"""

import time
from contextlib import suppress

from cronctl.agents.base import AgentError, Reply, Turn, usage
from cronctl.jobs.problems import CronctlError
from cronctl.jobs.tree import Json, get
from cronctl.openclaw.access import Access
from cronctl.openclaw.rpc import Gateway, GatewayError, Refused
from cronctl.system.commands import Cancelled, Watch

_OVERTIME = 30
"""Seconds past its timeout that the gateway gets to end a turn itself."""


class _TimedOut(AgentError):
    pass


class GatewayAgent:
    def __init__(self, access: Access) -> None:
        self._access = access

    def refusal(self, payload: Json) -> str:
        if "toolsAllow" in payload:
            return "a gateway cannot limit the tools of a turn that is started from outside; let it run this job itself"
        return ""

    def answer(self, turn: Turn, watch: Watch) -> Reply:
        models = [turn.payload.get("model"), *turn.payload.get("fallbacks", ())]
        try:
            with Gateway(self._access) as gateway:
                for number, model in enumerate(models[:-1]):
                    try:
                        return self._turn(gateway, turn, model, f"{watch.run_id}-{number}", watch)
                    except _TimedOut:
                        raise
                    except (AgentError, Refused):
                        continue
                return self._turn(gateway, turn, models[-1], watch.run_id, watch)
        except CronctlError as error:
            raise AgentError(str(error)) from None

    def _turn(self, gateway: Gateway, turn: Turn, model: str | None, run_id: str, watch: Watch) -> Reply:
        key = gateway.session_key(turn.agent_id, turn.session or f"cron:{turn.job_id}:run:{run_id}")
        request: Json = {"message": turn.prompt, "sessionKey": key, "idempotencyKey": run_id, "deliver": False}
        request["timeout"] = max(1, round(turn.timeout)) if turn.timeout else 0
        request |= {"thinking": turn.payload["thinking"]} if "thinking" in turn.payload else {}
        try:
            try:
                frame = _finished(gateway, request | ({"model": model} if model else {}), turn, watch)
            except Refused as error:
                if "unexpected property 'model'" not in error.said:
                    raise
                frame = _with_session_model(gateway, request, model, turn, watch)
        except (Cancelled, _TimedOut, GatewayError):
            self._stop(key, run_id, disposable=turn.session is None)
            raise
        return _reply(gateway, frame, key, turn)

    def _stop(self, key: str, run_id: str, *, disposable: bool) -> None:
        """Or a retry would run beside it. On 2026.2.19 only deleting the session stops a turn."""
        with suppress(CronctlError), Gateway(self._access) as gateway:
            with suppress(Refused):
                gateway.call("chat.abort", {"sessionKey": key, "runId": run_id}, 5)
            if disposable:
                gateway.call("sessions.delete", {"key": key}, 20)


def _with_session_model(gateway: Gateway, request: Json, model: str | None, turn: Turn, watch: Watch) -> Json:
    """Older gateways take a model only as a setting of the session."""
    gateway.call("sessions.patch", {"key": request["sessionKey"], "model": model})
    try:
        return _finished(gateway, request, turn, watch)
    finally:
        if turn.session:
            gateway.call("sessions.patch", {"key": request["sessionKey"], "model": None})


def _finished(gateway: Gateway, request: Json, turn: Turn, watch: Watch) -> Json:
    """Two responses share the request's id: one that accepts it, and the result."""
    request_id, began = gateway.send("agent", request), time.monotonic()
    accepted = False
    while True:
        if (frame := gateway.answer(request_id, 0.1)) and accepted:
            return frame
        if frame:
            accepted = gateway.payload("agent", frame).get("status") in ("accepted", "in_flight")
            if not accepted:
                return frame
        if watch.cancel.is_set():
            raise Cancelled
        if turn.timeout and time.monotonic() - began > turn.timeout + _OVERTIME:
            raise _TimedOut(f"the agent timed out after {turn.timeout:g}s")


def _reply(gateway: Gateway, frame: Json, key: str, turn: Turn) -> Reply:
    status, result = get(frame, ("payload", "status")), get(frame, ("payload", "result")) or {}
    meta = result.get("meta") or {}
    agent = meta.get("agentMeta") or {}
    facts = {name: agent[name] for name in ("provider", "model", "sessionId") if agent.get(name)} | {"sessionKey": key}
    if used := agent.get("usage"):
        facts["usage"] = usage(
            sum(used.get(name) or 0 for name in ("input", "cacheRead", "cacheWrite")), used.get("output") or 0
        )
    parts = result.get("payloads") or ()
    text = "\n\n".join(part["text"] for part in parts if part.get("text") and not part.get("isError"))
    if status == "timeout" or meta.get("aborted"):
        raise _TimedOut(f"the agent timed out after {turn.timeout:g}s", facts=facts)
    if str(meta.get("finalAssistantVisibleText")).strip() in ("NO_REPLY", "HEARTBEAT_OK"):
        return Reply("NO_REPLY", facts)
    errors = [part["text"] for part in parts if part.get("isError") and part.get("text")]
    if not frame.get("ok") or status != "ok" or (errors and not text):
        cause = get(frame, ("error", "message")) or "; ".join(errors) or get(frame, ("payload", "summary"))
        raise AgentError(str(cause or "the turn failed"), facts=facts)
    messages = gateway.call("chat.history", {"sessionKey": key, "limit": 1}).get("messages") or [{}]
    if messages[-1].get("stopReason") == "error":
        raise AgentError(str(messages[-1].get("errorMessage") or text), facts=facts)
    return Reply(text or "NO_REPLY", facts)
