"""Rules across fields, which hold for a job from any source."""

import re
from collections.abc import Iterator
from functools import cache

from cronctl.jobs.normal import Definition
from cronctl.jobs.problems import Fault, KeyPath, dotted
from cronctl.jobs.schema import job_schema
from cronctl.jobs.tree import Json
from cronctl.schedule.durations import parse_duration
from cronctl.schedule.errors import ScheduleError

_SESSIONS = {
    "systemEvent": ("main",),
    "agentTurn": ("isolated", "current", "session"),
    "command": ("isolated", "current", "session"),
    "script": ("main", "isolated"),
}


def routes(definition: Definition) -> list[tuple[KeyPath, Json]]:
    found: list[tuple[KeyPath, Json]] = []
    if delivery := definition.get("delivery"):
        found.append((("delivery",), delivery))
        if "failureDestination" in delivery or "completionDestination" in delivery:
            found += [(("delivery", key), route) for key, route in delivery.items() if type(route) is dict]
    if alert := definition.get("failureAlert"):
        found.append((("failureAlert",), alert))
    return found


@cache
def _main_field(section: str, kind: str) -> str:
    schema = job_schema().fields[section]
    implying = (key for key, implied in schema.implied_by.items() if implied == kind)
    return next((key for key in implying if not schema.fields[key].file_only), "command")


def session_suits(session: str, payload_kind: str) -> bool:
    return session.partition(":")[0] in _SESSIONS[payload_kind]


def is_url(text: str) -> bool:
    return re.match(r"https?://[^\s/?#]+\S*\Z", text, re.IGNORECASE) is not None


def check(definition: Definition) -> Iterator[Fault]:
    for section in ("schedule", "payload"):
        fields = definition[section]
        if (needed := _main_field(section, fields["kind"])) not in fields:
            message = f"a {section} of kind {fields['kind']} needs {needed}, and it cannot be empty"
            yield Fault((section, needed), "missing-field", message, f"give {needed} a value")
    session, kind = definition["sessionTarget"], definition["payload"]["kind"]
    if not session_suits(session, kind):
        hint = "use sessionTarget: isolated, or payload.text" if session == "main" else "use sessionTarget: main"
        yield Fault(
            ("sessionTarget",), "wrong-session", f"the {session} session cannot run a payload of kind {kind}", hint
        )
    for path, route in routes(definition):
        if route.get("mode") == "webhook" and "${env:" not in (to := route.get("to", "")) and not is_url(to):
            message = f"{dotted(path)} is a webhook, so to must be an http(s) URL"
            yield Fault((*path, "to"), "bad-webhook", message, "write to: https://… or to: ${env:NAME}")
    delivery = definition.get("delivery", {})
    if "completionDestination" in delivery and delivery["mode"] != "announce":
        path = ("delivery", "completionDestination")
        yield Fault(path, "wrong-delivery", "completionDestination needs mode: announce", "remove it, or announce")
    if "runtime" in definition and (catch_up := definition["runtime"].get("catchUp")) not in (None, "never"):
        try:
            parse_duration(catch_up)
        except ScheduleError as error:
            yield Fault(("runtime", "catchUp"), "bad-duration", str(error), error.hint)
