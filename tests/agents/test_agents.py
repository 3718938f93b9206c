"""One contract for every agent; then each SDK over real HTTP."""

import threading

import pytest

from cronctl.agents.base import AgentError, Turn
from cronctl.agents.command import CommandAgent
from cronctl.agents.gateway import GatewayAgent
from cronctl.agents.model import ModelAgent
from cronctl.jobs.runs import new_run_id
from cronctl.openclaw.access import Access
from cronctl.system.commands import Cancelled, Watch
from tests.support.servers import NEW, OLD, TOKEN

SCRIPT = 'case $(cat) in *SLEEP*) sleep 30;; *FAIL*) echo "told to fail" >&2; exit 1;; *) echo hello;; esac'
PROVIDERS = ["anthropic", "openai"]


def model_agent(stub, provider, **settings):
    url = stub.url if provider == "anthropic" else f"{stub.url}/v1"
    environ = {f"{provider.upper()}_BASE_URL": url, f"{provider.upper()}_API_KEY": "the-key"}
    return ModelAgent({"model": f"{provider}/one", **settings}, {}, environ)


def ask(agent, prompt="Hi", timeout=60, cancel=None, history=(), **payload):
    return agent.answer(
        Turn("job", "main", prompt, payload, timeout, None, history), Watch(new_run_id(), cancel or threading.Event())
    )


@pytest.fixture(
    params=[
        "command",
        *PROVIDERS,
        *(pytest.param(name, marks=[pytest.mark.integration, pytest.mark.xdist_group(name)]) for name in (OLD, NEW)),
    ]
)
def agent(request, stub, servers, tmp_path):
    if request.param in (OLD, NEW):
        return GatewayAgent(Access.find(servers(request.param).url, {"OPENCLAW_GATEWAY_TOKEN": TOKEN}))
    return (
        CommandAgent(["sh", "-c", SCRIPT], tmp_path, {})
        if request.param == "command"
        else model_agent(stub, request.param)
    )


def test_it_replies(agent):
    assert agent.refusal({}) == "" and ask(agent, "SAY=hello").text == "hello"


def test_a_failure_is_an_error_and_never_a_reply(agent):
    with pytest.raises(AgentError):
        ask(agent, "FAIL=400")


def test_a_hang_times_out(agent):
    with pytest.raises(AgentError, match="timed out"):
        ask(agent, "SLEEP=30", timeout=2 if isinstance(agent, GatewayAgent) else 0.3)


def test_it_can_be_cancelled(agent):
    threading.Timer(1, (cancel := threading.Event()).set).start()
    with pytest.raises(Cancelled):
        ask(agent, "SLEEP=30", cancel=cancel)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_request_and_the_usage(stub, provider):
    history = [{"role": "user", "content": "Earlier"}, {"role": "assistant", "content": "Yes"}]
    reply = ask(model_agent(stub, provider, system="Be brief"), history=history, model=f"{provider}/vendor/two")
    assert reply.facts == {
        "provider": provider,
        "model": "vendor/two",
        "usage": {"input_tokens": 10, "output_tokens": 4, "total_tokens": 14},
    }
    [request] = stub.requests
    assert request.body["messages"][-3:] == [*history, {"role": "user", "content": "Hi"}] and stub.mentioning(
        "Be brief"
    )
    assert request.headers.get("x-api-key", request.headers.get("authorization")) in ("the-key", "Bearer the-key")


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize(
    ("status", "headers", "wait"), [(429, {"Retry-After": "90"}, 90_000), (401, {}, 0), (500, {}, 0), (529, {}, 0)]
)
def test_an_http_error_is_one_request(stub, provider, status, headers, wait):
    stub.scripted.append((status, {"error": {"message": "no"}}, headers))
    with pytest.raises(AgentError, match=f"HTTP {status}") as failure:
        ask(model_agent(stub, provider))
    assert (len(stub.requests), failure.value.retry_after) == (1, wait)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_an_empty_reply_is_an_error_that_still_counts_its_tokens(stub, provider):
    with pytest.raises(AgentError, match="empty") as failure:
        ask(model_agent(stub, provider), "SAY=")
    assert failure.value.facts["usage"]["total_tokens"] == 14


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize(
    "answer", [(500, {}, {}), (200, {}, {}), (200, "<html>", {"Content-Type": "text/html"}), (200, "{", {})]
)
def test_fallbacks_are_tried_in_order(stub, provider, answer):
    stub.scripted.append(answer)
    assert (
        ask(model_agent(stub, provider), fallbacks=["unknown/x", f"{provider}/two", f"{provider}/three"]).text
        == "reply from two"
    )


@pytest.mark.parametrize(
    ("model", "level", "expected"),
    [
        ("anthropic/claude-sonnet-4-5", "low", {"thinking": {"type": "enabled", "budget_tokens": 2048}}),
        ("anthropic/claude-opus-4-6", "high", {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}}),
        ("openai/one", "medium", {"reasoning_effort": "medium"}),
        ("openai/one", "off", {}),
    ],
)
def test_thinking(stub, model, level, expected):
    ask(model_agent(stub, model.partition("/")[0]), model=model, thinking=level)
    assert {
        key: value for key, value in stub.requests[0].body.items() if key not in ("model", "messages", "max_tokens")
    } == expected


def test_one_providers_credentials_never_go_to_another(stub, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "for-openai-only")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Proxy-Key: for-openai-only\nauthorization: for-openai-only")
    agent = ModelAgent(
        {"model": "local/one"}, {"local": {"baseUrl": f"{stub.url}/v1"}}, {"OPENAI_API_KEY": "for-openai-only"}
    )
    assert ask(agent).text == "reply from one" and "for-openai-only" not in str(stub.requests)
    assert "set ANTHROPIC_API_KEY" in agent.refusal({"model": "anthropic/x"})
    assert "provider/model" in agent.refusal({"model": "opus"})


def test_an_agent_cli_gets_the_conversation_and_the_model(tmp_path):
    agent = CommandAgent(["sh", "-c", "cat; echo; echo $CRONCTL_MODEL"], tmp_path, {})
    text = ask(agent, "Now", history=[{"role": "user", "content": "Before"}], model="a/b").text
    assert "User: Before" in text and text.endswith("Now\na/b")
