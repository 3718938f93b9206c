"""The doing: one run, or one send. It keeps no state, so any thread or worker may call it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from cronctl.agents.base import Agent, AgentError, Turn
from cronctl.agents.command import CommandAgent
from cronctl.agents.model import ModelAgent
from cronctl.agents.providers import KEY_VARIABLES, variable
from cronctl.delivery.base import Courier, DeliveryError, Message
from cronctl.delivery.chat import ChatCourier
from cronctl.delivery.webhook import WebhookCourier
from cronctl.jobs import secrets
from cronctl.jobs.job import LiveJob, uses_agent
from cronctl.jobs.normal import agent_id
from cronctl.jobs.tree import Json, get, without
from cronctl.project.config import Config
from cronctl.runtime import sessions
from cronctl.runtime.results import INTERRUPTED, Outcome, agent_of
from cronctl.runtime.routes import Routes
from cronctl.schedule.durations import parse_duration
from cronctl.system import commands

_OWN_VARIABLES = (
    *KEY_VARIABLES,
    "OPENCLAW_GATEWAY_TOKEN",
    "OPENCLAW_GATEWAY_PASSWORD",
    "CRONCTL_DEVICE_KEY",
    "TEMPORAL_API_KEY",
)
_DEFAULT_TIMEOUT = 600
_MOST_OUTPUT = 1_000_000


class Task(NamedTuple):
    job: LiveJob
    prompt: str = ""
    history: Sequence[Json] = ()


def timeout_of(job: LiveJob) -> float:
    return float(job.definition["payload"].get("timeoutSeconds", _DEFAULT_TIMEOUT))


class Services:
    def __init__(self, config: Config, environ: Mapping[str, str], job_texts: Iterable[str] = ()) -> None:
        """`job_texts` are the job files, for the variables that they name: one job's secret is not another's."""
        runtime = secrets.expand(config.settings.get("runtime") or {}, environ)
        self.concurrency: int = config.setting("runtime", "concurrency")
        self.heartbeat = parse_duration(config.setting("runtime", "heartbeat"))
        self.drain = parse_duration(config.setting("runtime", "drain"))
        self._routes = Routes(*(_present(config.setting("runtime", name)) for name in Routes._fields))
        self._environ = environ
        providers = runtime.get("providers") or {}
        credentials = {*_OWN_VARIABLES, *(variable(name, "API_KEY") for name in providers)}
        credentials |= {name.replace("_BASE_URL", "_API_KEY") for name in environ if name.endswith("_BASE_URL")}
        written = without(config.settings.get("runtime") or {}, *Routes._fields)
        credentials |= secrets.private_names([written, config.settings.get("target")])
        private = credentials | secrets.private_names([config.settings, *job_texts])
        literal = [
            *(server.get("apiKey") or "" for server in providers.values()),
            *(runtime.get("channels") or {}).values(),
        ]
        # A reply is delivered as it is, but for a credential. What is logged hides every value from the environment.
        self._withhold = secrets.Redactor([*(environ.get(name, "") for name in credentials), *literal])
        self.redact = self._withhold.also(environ.get(name, "") for name in private)
        self._env = {name: value for name, value in environ.items() if name not in private}
        self._folder: Path = config.home
        self._chat = ChatCourier(runtime.get("channels") or {})
        self._gateways: dict[str | None, Courier] = {}
        chosen: dict[str | None, Json | None] = {
            None: runtime.get("agent"),
            **{agent_id(name): one for name, one in (runtime.get("agents") or {}).items()},
        }
        self._agents = {name: self._make_agent(name, one, providers, environ) for name, one in chosen.items() if one}

    def _make_agent(self, name: str | None, settings: Json, providers: Json, environ: Mapping[str, str]) -> Agent:
        if "model" in settings:
            return ModelAgent(settings, providers, environ)
        if "command" in settings:
            self.redact = self.redact.also((settings.get("env") or {}).values())
            return CommandAgent(settings["command"], self._folder, self._env | (settings.get("env") or {}))
        from cronctl.agents.gateway import GatewayAgent
        from cronctl.delivery.gateway import GatewayCourier
        from cronctl.openclaw.access import Access

        access = Access.find(settings["gateway"], environ, allow_insecure=bool(settings.get("allowInsecure")))
        self._gateways[name] = GatewayCourier(access)
        self._withhold, self.redact = (each.also(access.auth.values()) for each in (self._withhold, self.redact))
        if self._routes.main is None:  # the gateway knows who last wrote to the main session
            self._routes = self._routes._replace(main={"mode": "announce", "channel": "last", "bestEffort": True})
        return GatewayAgent(access)

    @property
    def written_routes(self) -> Routes:
        """With `${env:…}` still in place."""
        return self._routes

    @cached_property
    def routes(self) -> Routes:
        return Routes(*secrets.expand(list(self._routes), self._environ))

    def _agent(self, job: LiveJob) -> Agent | None:
        return self._agents.get(agent_of(job)) or self._agents.get(None)

    def refusal(self, job: LiveJob) -> str:
        """Why this job cannot run here, with the fix; empty if it can."""
        definition = job.definition
        kinds = (definition["schedule"]["kind"], definition["payload"]["kind"])
        for feature in ("trigger", "pacing", "script", "on-exit", "stream"):
            if feature in definition or feature in kinds:
                return f"serve cannot honour {feature}; remove it, or let an OpenClaw gateway run this job"
        if not uses_agent(definition):
            return ""
        if (agent := self._agent(job)) is None:
            return "no agent is configured; set runtime.agent in cronctl.yaml to a model, a command or a gateway"
        return agent.refusal(definition["payload"])

    def delivery_gap(self, job: LiveJob) -> str:
        """Why this job's announcements would go nowhere."""
        delivery = job.definition.get("delivery", {})
        if delivery.get("mode") == "announce" and not self._gateways and ("to" in delivery or not self.routes.main):
            try:
                self._chat.url(delivery)
            except DeliveryError as error:
                return str(error)
        return ""

    def perform(self, task: Task, watch: commands.Watch) -> Outcome:
        """Never raises: whatever goes wrong is that run's failure, and no other's."""
        try:
            outcome = (
                Outcome("error", error=refusal) if (refusal := self.refusal(task.job)) else self._perform(task, watch)
            )
        except commands.Cancelled:
            return INTERRUPTED
        except AgentError as error:
            outcome = Outcome("error", error=str(error), facts=error.facts, retry_after=error.retry_after)
        except Exception as error:
            outcome = Outcome("error", error=f"{type(error).__name__}: {error}")
        redact = self.redact.for_job(task.job.definition)
        return outcome._replace(
            text=self._withhold(outcome.text), summary=redact(outcome.text), error=redact(outcome.error)
        )

    def _perform(self, task: Task, watch: commands.Watch) -> Outcome:
        job, payload = task.job, task.job.definition["payload"]
        timeout = timeout_of(job)
        if payload["kind"] == "command":
            return self._run_command(job.id, payload, timeout, watch)
        if sessions.only_queues(job):
            return Outcome("ok", payload["text"])
        agent = self._agent(job)
        assert agent
        turn = Turn(job.id, agent_of(job), task.prompt, payload, timeout, sessions.session_of(job), task.history)
        reply = agent.answer(turn, watch)
        return Outcome("ok", reply.text, facts=reply.facts)

    def _run_command(self, job_id: str, payload: Json, timeout: float, watch: commands.Watch) -> Outcome:
        command = commands.Command(
            payload["argv"],
            self._folder / Path(payload.get("cwd", ".")).expanduser(),
            {**self._env, "CRONCTL_JOB_ID": job_id, **payload.get("env", {})},
            payload.get("input", ""),
            timeout,
            payload.get("noOutputTimeoutSeconds", 0),
            min(payload.get("outputMaxBytes", 65536), _MOST_OUTPUT),
        )
        out, err, error = commands.run(command, watch)
        text = f"stdout:\n{out}\n\nstderr:\n{err}" if out and err else out or err
        if error and err:
            error += f": {err.splitlines()[-1]}"
        return Outcome("error" if error else "ok", text, error=error)

    def send(self, message: Message) -> DeliveryError | None:
        """Never raises. A channel in `runtime.channels` outranks the gateway's channel of that name."""
        route = message.route
        gateway = self._gateways.get(message.agent_id) or self._gateways.get(None)
        courier: Courier = self._chat
        if route.get("mode") == "webhook":
            courier = WebhookCourier()
        elif gateway and (route.get("channel", "last") == "last" or not self._chat.template(route)):
            courier = gateway
        try:
            courier.send(message)
        except Exception as error:
            text = self.redact.also([get(route, ("to",)) or ""])(str(error) or type(error).__name__)
            return DeliveryError(text, final=isinstance(error, DeliveryError) and error.final)
        return None


def _present(route: Json | None) -> Json | None:
    return {key: value for key, value in (route or {}).items() if value is not None} or None
