"""A bare model, with no tools: `provider/model`, then each fallback in turn."""

import time
from collections.abc import Mapping

from cronctl.agents.base import AgentError, Reply, Turn
from cronctl.agents.providers import Request, Server, ask, find_server
from cronctl.jobs.tree import Json
from cronctl.system.commands import Cancelled, Watch


class ModelAgent:
    def __init__(self, settings: Json, providers: Json, environ: Mapping[str, str]) -> None:
        self._settings, self._providers, self._environ = settings, providers, environ

    def refusal(self, payload: Json) -> str:
        """With no tools at all, any `toolsAllow` holds."""
        causes = []
        for name in self._models(payload):
            try:
                self._server(name)
            except AgentError as error:
                causes.append(str(error))
            else:
                return ""
        return causes[0]

    def answer(self, turn: Turn, watch: Watch) -> Reply:
        import asyncio

        return asyncio.run(self._answer(turn, watch))

    async def _answer(self, turn: Turn, watch: Watch) -> Reply:
        import asyncio

        began = time.monotonic()
        work = asyncio.ensure_future(self._first_reply(turn))
        while not (await asyncio.wait([work], timeout=0.05))[0]:
            if watch.cancel.is_set():
                raise Cancelled
            if 0 < turn.timeout < time.monotonic() - began:
                raise AgentError(f"the model timed out after {turn.timeout:g}s")
        return work.result()

    async def _first_reply(self, turn: Turn) -> Reply:
        messages = [*turn.history, {"role": "user", "content": turn.prompt}]
        failures: dict[str, AgentError] = {}
        for name in self._models(turn.payload):
            options = (self._settings.get("system"), turn.payload.get("thinking"), self._settings.get("maxTokens"))
            try:
                return await ask(self._server(name), Request(name.partition("/")[2], messages, *options))
            except AgentError as error:
                failures[name] = error
        raise AgentError(
            "; ".join(f"{name}: {error}" for name, error in failures.items()),
            retry_after=min(error.retry_after for error in failures.values()),
            facts=next((error.facts for error in failures.values() if error.facts), None),
        )

    def _models(self, payload: Json) -> list[str]:
        return list(dict.fromkeys([payload.get("model") or self._settings["model"], *payload.get("fallbacks", ())]))

    def _server(self, name: str) -> Server:
        provider, _, model = name.partition("/")
        if not model:
            raise AgentError(f"the model {name!r} names no provider; write it as provider/model")
        return find_server(provider, self._providers, self._environ)
