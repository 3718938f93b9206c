"""A team's rules. Unlike lint, a job cannot silence them."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from cronctl.jobs.meaning import routes
from cronctl.jobs.normal import Definition
from cronctl.jobs.problems import Fault, KeyPath, Problem, dotted
from cronctl.jobs.schema import job_schema
from cronctl.jobs.tree import Json, get
from cronctl.project.config import Config
from cronctl.schedule.durations import format_duration, parse_duration
from cronctl.schedule.slots import gap_below

_STORED_AS = {("schedule", "every"): ("schedule", "everyMs"), ("payload", "messageFile"): ("payload", "message")}


def check_job(definition: Definition, rules: Json) -> Iterator[Fault]:
    for name in rules.get("required") or ():
        path = tuple(name.split("."))
        if _applies(definition, path) and get(definition, _STORED_AS.get(path, path)) is None:
            yield Fault(path, "policy-required", f"policy requires {name}", "set it here, or in defaults")
    payload = definition["payload"]
    models: list[tuple[KeyPath, str | None]] = [(("payload", "model"), payload.get("model"))]
    models += [(("payload", "fallbacks"), model) for model in payload.get("fallbacks", ())]
    yield from _allowed(models, rules.get("models"), "model")
    channels = [
        ((*path, "channel"), route.get("channel", "last" if path == ("delivery",) else None))
        for path, route in routes(definition)
        if route.get("mode", "announce") == "announce"
    ]
    yield from _allowed(channels, rules.get("channels"), "channel")
    if (least := rules.get("minInterval")) and (gap := gap_below(definition["schedule"], parse_duration(least))):
        message = f"runs come {format_duration(gap)} apart, and policy allows no less than {least}"
        yield Fault(("schedule",), "policy-interval", message, "run it less often")


def _applies(definition: Definition, path: KeyPath) -> bool:
    field = job_schema().at(path)
    if (
        field is None
        or path[0] in ("id", "lint")
        or (field.kinds and not field.suits(get(definition, (path[0], "kind"))))
    ):
        return False
    if path == ("schedule", "tz"):
        return "expr" in definition["schedule"]
    if path[0] == "delivery":
        mode = get(definition, ("delivery", "mode"))
        return mode == "announce" or (mode == "webhook" and path[1:] != ("channel",))
    return True


def _allowed(used: list[tuple[KeyPath, str | None]], patterns: list[str] | None, what: str) -> Iterator[Fault]:
    for path, name in used if patterns is not None else ():
        if name and "${env:" not in name and not any(fnmatchcase(name.lower(), p.lower()) for p in patterns or ()):
            message = f"policy does not allow the {what} {name} ({dotted(path)})"
            yield Fault(path, f"policy-{what}", message, f"use one of: {', '.join(patterns or ['none'])}")


def check_totals(config: Config, runs: int, tokens: int | None) -> list[Problem]:
    problems = []
    for key, what, total in (("maxRunsPer30Days", "runs", runs), ("maxTokensPer30Days", "tokens", tokens)):
        if config.document and (cap := config.setting("policy", key)) is not None and total is not None and total > cap:
            message = f"the jobs come to {total:,} agent {what} in the next 30 days, and policy allows {cap:,}"
            own = ("environments", config.env or "", "policy", key)
            fault = Fault(
                own if config.document.has(own) else own[2:],
                f"policy-{what}",
                message,
                "run something less often, or raise the cap",
            )
            problems.append(config.document.problem(fault))
    return problems
