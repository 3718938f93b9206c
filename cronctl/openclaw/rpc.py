"""The gateway's WebSocket RPC, protocols 3 and 4."""

import json
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import count
from typing import Any, Self, TypeVar

from websockets.exceptions import WebSocketException
from websockets.sync.client import reconnect

from cronctl import __version__
from cronctl.jobs.problems import CronctlError
from cronctl.jobs.secrets import Redactor
from cronctl.jobs.tree import Json, get
from cronctl.openclaw.access import Access

T = TypeVar("T")
_TIMEOUT = 60.0
_MOST_RETRIES = 10


class GatewayError(CronctlError):
    """The connection failed, so a request may or may not have been carried out."""


class Refused(CronctlError):
    """The gateway answered no."""

    def __init__(self, method: str, frame: Json, redact: Redactor) -> None:
        error = frame.get("error") or {}
        self.said = redact(str(error.get("message")))
        super().__init__(f"the gateway refused {method}: {self.said}")
        self.code = get(error, ("details", "code")) or error.get("code")
        self.details = error.get("details") or {}
        # UNAVAILABLE is also the code of some permanent errors, so only this flag counts.
        self.retry_after = min(120.0, (error.get("retryAfterMs") or 1000) / 1000) if error.get("retryable") else None


class _Direct(reconnect):
    def process_redirect(self, exc: Exception) -> Exception:
        """The token is for this address alone."""
        return exc


class Gateway:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._redact = Redactor(access.auth.values())
        self._ids = count(1)
        self._stack = ExitStack()
        try:
            self.hello: Json = patiently(self._connect, time.sleep)  # it refuses politely while it starts
        except Refused as error:
            raise _explained(error, access) from None

    def _connect(self) -> Any:
        self._stack.close()
        access = self._access
        try:
            # The proxy variables are for the outside world.
            opening = _Direct(
                access.url,
                proxy=None if access.local else True,
                open_timeout=20,
                close_timeout=1,
                max_size=2**27,
                max_queue=None,
            )
            self._socket = self._stack.enter_context(opening)
        except (OSError, WebSocketException) as error:
            cause = getattr(error, "strerror", None) or error
            raise GatewayError(
                f"cannot reach the gateway at {access.label}: {cause}", "is it running? Try: openclaw gateway status"
            ) from None
        try:
            challenge = get(self._receive(time.monotonic() + 20), ("payload",))
            if not isinstance(challenge, dict) or not {"nonce", "ts"} <= challenge.keys():
                raise GatewayError(f"{access.label} does not answer as an OpenClaw gateway", "check the address")
            client = {
                "id": "cli",
                "mode": "cli",
                "version": __version__,
                "platform": sys.platform,
                "displayName": "cronctl",
            }
            # Admin at once: 2026.2.19 wants a person to approve any later widening, even on loopback.
            request = {
                "minProtocol": 3,
                "maxProtocol": 4,
                "client": client,
                "role": "operator",
                "scopes": ["operator.admin"],
            }
            return self.call("connect", {**request, "auth": access.auth, "device": access.device(request, challenge)})
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()

    def offers(self, method: str) -> bool:
        return method in (get(self.hello, ("features", "methods")) or ())

    def session_key(self, agent_id: str, session: str) -> str:
        if session == "main":
            session = get(self.hello, ("snapshot", "sessionDefaults", "mainKey")) or "main"
        return session if session.startswith("agent:") else f"agent:{agent_id}:{session}"

    def call(self, method: str, params: Json | None = None, timeout: float = _TIMEOUT) -> Any:
        frame = self.answer(self.send(method, params or {}), timeout)
        if frame is None:
            raise GatewayError(f"the gateway did not answer {method} within {timeout:g} seconds")
        return self.payload(method, frame)

    def payload(self, method: str, frame: Json) -> Any:
        if not frame.get("ok"):
            raise Refused(method, frame, self._redact)
        return frame.get("payload")

    def send(self, method: str, params: Json) -> str:
        request_id = str(next(self._ids))
        try:
            self._socket.send(json.dumps({"type": "req", "id": request_id, "method": method, "params": params}))
        except (OSError, WebSocketException):
            raise self._lost() from None
        return request_id

    def answer(self, request_id: str, timeout: float) -> Json | None:
        """The next response to a request, if one comes in time. Events and other responses are passed over."""
        deadline = time.monotonic() + timeout
        while (frame := self._receive(deadline)) is not None:
            if frame.get("type") == "res" and frame.get("id") == request_id:
                return frame
        return None

    def wait(self, seconds: float) -> None:
        """Unlike a sleep, this notices a lost connection."""
        self.answer("", seconds)

    def _receive(self, deadline: float) -> Json | None:
        try:
            text = self._socket.recv(max(0, deadline - time.monotonic()))
        except TimeoutError:
            return None
        except (OSError, WebSocketException):
            raise self._lost() from None
        with suppress(ValueError):
            if isinstance(frame := json.loads(text), dict):
                return frame
        return {}

    def _lost(self) -> GatewayError:
        reason = self._socket.close_reason
        return GatewayError(f"the connection to {self._access.label} was lost{f': {reason}' if reason else ''}")


def patiently(attempt: Callable[[], T], wait: Callable[[float], object]) -> T:
    """Wait out a rate limit. A refused request did nothing, so making it again is safe."""
    for _ in range(_MOST_RETRIES):
        try:
            return attempt()
        except Refused as error:
            if error.retry_after is None or "PAIR" in str(error.code):
                raise
            wait(error.retry_after + 0.05)
    return attempt()


def _explained(error: Refused, access: Access) -> CronctlError:
    if "PAIR" in str(error.code):
        request = str(error.details.get("requestId", ""))
        command = f"openclaw devices approve {request if request.replace('-', '').isalnum() else '--latest'}"
        return CronctlError(
            f"{access.label} has not approved this device yet", f"on the gateway's host, run: {command}"
        )
    if "AUTH" in str(error.code) or "unauthorized" in error.said:
        cause = "did not accept the token or password" if access.auth else "wants a token or password"
        return CronctlError(f"{access.label} {cause}", "set OPENCLAW_GATEWAY_TOKEN, or OPENCLAW_GATEWAY_PASSWORD")
    return error
