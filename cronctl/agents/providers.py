"""One request to a model, through its provider's official SDK. The SDKs' own retries are off: the ladder is ours."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from cronctl.agents.base import AgentError, Reply, usage
from cronctl.jobs.tree import Json

KEY_VARIABLES = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "OLLAMA_API_KEY",
    "ANTHROPIC_CUSTOM_HEADERS",
    "OPENAI_CUSTOM_HEADERS",
)
_URLS = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "ollama": "http://127.0.0.1:11434/v1",
}
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 32768, "max": 32768}
_TAKES_BUDGET = re.compile(r"claude-3|claude-[a-z]+-4(-[015])?(-[0-9]{8})?$")  # from 4.6 on, thinking is adaptive


class Server(NamedTuple):
    provider: str
    url: str
    key: str
    token: str = ""
    """Anthropic's other credential, sent as a bearer token."""


class Request(NamedTuple):
    model: str
    messages: list[Any]
    system: str | None
    thinking: str | None
    most_tokens: int | None


def variable(provider: str, ending: str) -> str:
    return f"{re.sub('[^A-Z0-9]', '_', provider.upper())}_{ending}"


def find_server(provider: str, configured: Json, environ: Mapping[str, str]) -> Server:
    """A key goes only to its own provider's server."""
    own = configured.get(provider, {})
    url = own.get("baseUrl") or environ.get(variable(provider, "BASE_URL"))
    if not url and provider == "ollama" and (host := environ.get("OLLAMA_HOST")):
        url = f"{host if '://' in host else f'http://{host}'}{'' if re.search(':[0-9]|//', host) else ':11434'}/v1"
    key = own.get("apiKey") or environ.get(variable(provider, "API_KEY"), "")
    token = environ.get("ANTHROPIC_AUTH_TOKEN", "") if provider == "anthropic" and not key else ""
    if not url and provider not in _URLS:
        hint = f"set {variable(provider, 'BASE_URL')}, or add it to runtime.providers"
        raise AgentError(f"no server is known for the provider {provider!r}; {hint}")
    if not (url or key or token or provider == "ollama"):
        raise AgentError(f"no API key for {provider}; set {variable(provider, 'API_KEY')}")
    return Server(provider, url or _URLS[provider], key.strip(), token.strip())


async def ask(server: Server, request: Request) -> Reply:
    try:
        text, counts, stop = await (_anthropic if server.provider == "anthropic" else _openai)(server, request)
    except (ValueError, AttributeError):  # the SDKs pass on whatever came with status 200, a proxy's HTML page included
        raise AgentError("the server's answer is not a model's reply; check the base URL") from None
    facts = {"provider": server.provider, "model": request.model} | ({"usage": usage(*counts)} if counts else {})
    if not text.strip():
        raise AgentError(f"the model's reply was empty (it stopped with {stop})", facts=facts)
    if stop in ("max_tokens", "length"):
        text += "\n\n[The reply was cut off at the token limit.]"
    return Reply(text.strip(), facts)


_Answer = tuple[str, tuple[int, int] | None, str | None]


async def _anthropic(server: Server, request: Request) -> _Answer:
    import anthropic

    options: Json = {"max_tokens": request.most_tokens or 8192}
    if request.system:
        options["system"] = request.system
    if level := _level(request):
        budget = _BUDGETS.get(level, _BUDGETS["medium"])
        options["max_tokens"] += budget  # thinking counts against the same limit
        if _TAKES_BUDGET.match(request.model):
            options["thinking"] = {"type": "enabled", "budget_tokens": budget}
        else:
            options["thinking"] = {"type": "adaptive"}
            if level != "adaptive":
                options["output_config"] = {"effort": "low" if level == "minimal" else level}
    credential: Json = {"auth_token": server.token} if server.token else {"api_key": server.key or "none"}
    try:
        async with anthropic.AsyncAnthropic(base_url=server.url, max_retries=0, timeout=None, **credential) as client:
            message = await client.messages.create(model=request.model, messages=request.messages, **options)
    except anthropic.APIError as error:
        raise _failure(error) from None
    text = "".join(block.text for block in message.content or () if block.type == "text")
    used = message.usage
    return text, (used.input_tokens, used.output_tokens) if used else None, message.stop_reason


async def _openai(server: Server, request: Request) -> _Answer:
    import openai

    options: Json = {}
    if server.provider != "openai":  # the SDK would add these from the environment, and they are OpenAI's alone
        custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
        omitted = dict.fromkeys(filter(None, ["OpenAI-Organization", "OpenAI-Project", *custom]), openai.omit)
        options["extra_headers"] = {**omitted, "Authorization": f"Bearer {server.key or 'none'}"}
    if request.most_tokens:  # OpenAI has renamed it; other servers know the old name
        options["max_completion_tokens" if server.provider == "openai" else "max_tokens"] = request.most_tokens
    if (level := _level(request)) and level != "adaptive":
        options["reasoning_effort"] = level
    messages: list[Any] = (
        [{"role": "system", "content": request.system}, *request.messages] if request.system else request.messages
    )
    try:
        async with openai.AsyncOpenAI(
            base_url=server.url, api_key=server.key or "none", max_retries=0, timeout=None
        ) as client:
            completion = await client.chat.completions.create(model=request.model, messages=messages, **options)
    except openai.APIError as error:
        raise _failure(error) from None
    if not getattr(completion, "choices", None):  # OpenRouter reports an upstream error with status 200
        raise AgentError(f"the server's answer holds no reply: {getattr(completion, 'error', None) or 'it is empty'}")
    choice, used = completion.choices[0], completion.usage
    counts = (used.prompt_tokens, used.completion_tokens) if used else None
    return choice.message.content or "", counts, choice.finish_reason


def _level(request: Request) -> str | None:
    """`off` sends nothing, because models that cannot think refuse even an order not to."""
    level = (request.thinking or "off").lower()
    return None if level in ("off", "none") else level


def _failure(error: Any) -> AgentError:
    response = getattr(error, "response", None)
    if response is None:
        return AgentError(f"cannot reach the provider: {error.__cause__ or error}")
    wait = response.headers.get("retry-after", "")
    seconds = float(wait) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", wait) else 0
    return AgentError(f"HTTP {response.status_code}: {response.text[:20_000]}", retry_after=int(seconds * 1000))
