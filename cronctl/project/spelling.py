"""From a definition back to the fields that a person would write for it."""

from collections.abc import MutableMapping
from typing import Any

from cronctl.jobs import secrets
from cronctl.jobs.job import LiveJob
from cronctl.jobs.meaning import routes
from cronctl.jobs.normal import Definition
from cronctl.jobs.problems import KeyPath
from cronctl.jobs.schema import job_schema
from cronctl.jobs.tree import Json, drop, get, leaves, put
from cronctl.project.scaffold import variable_name
from cronctl.schedule.durations import LONGEST, format_duration


def without_secrets(live: LiveJob, job_id: str, variables: MutableMapping[str, str]) -> Definition:
    """Each secret becomes a reference, and its value goes into `variables`."""
    definition = live.definition
    hidden = {path: value for path, value in secrets.secret_fields(definition).items() if path not in live.templates}
    names = {value: name for name, value in variables.items() if value}
    for path, to in [((*path, "to"), route["to"]) for path, route in routes(definition) if "to" in route]:
        if path not in live.templates:
            definition = put(definition, path, f"${{env:{names[to]}}}" if to in names else secrets.escape(to))
    for path, value in hidden.items():
        if value.strip():
            label = path[-1] if path[1] == "env" else "webhook" if path == ("delivery", "to") else f"{path[-2]}_webhook"
            name = wanted = names.get(value) or variable_name(job_id, label)
            number = 1
            while variables.setdefault(name, value) != value:
                name = f"{wanted}_{(number := number + 1)}"
            definition = put(definition, path, f"${{env:{name}}}")
    return definition


def as_written(path: KeyPath, value: Any) -> tuple[KeyPath, Any]:
    if path == ("schedule", "everyMs") and value is not None and value <= LONGEST:
        return ("schedule", "every"), format_duration(value)
    return path, value.replace(".000Z", "Z") if path == ("schedule", "at") and value else value


def shortest_fields(definition: Definition, inherited: Json) -> Json:
    """`inherited` is what the job would get from defaults. Each of those that it lacks is written as null."""
    fields: Json = {}
    implied: dict[KeyPath, Any] = {
        ("sessionTarget",): "main" if definition["payload"]["kind"] == "systemEvent" else "isolated",
        ("schedule", "kind"): definition["schedule"]["kind"],
        ("payload", "kind"): definition["payload"]["kind"],
    }
    if (
        definition["payload"]["kind"] != "agentTurn"
        and definition.get("delivery") == {"mode": "none"}
        and "delivery" not in inherited
    ):
        definition = drop(definition, ("delivery",))
    for path, value in leaves(definition):
        field = job_schema().at(path)
        usual = implied.get(path, field.default if field and len(path) == 1 else None)
        if usual is None or value != usual or (get(inherited, path) not in (None, value) and path[-1] != "kind"):
            fields = put(fields, *as_written(path, value))
    for path, value in leaves(inherited):
        if value not in (None, {}) and get(definition, path) is None and _has_effect(path, definition):
            # Null the highest mapping that the job lacks, since an empty one could mean something else.
            depth = next(n for n in range(1, len(path) + 1) if not isinstance(get(definition, path[:n]), dict))
            if get(definition, path[:depth]) is None:
                fields = put(fields, path[:depth], None)
    return fields


def _has_effect(path: KeyPath, definition: Definition) -> bool:
    if path == ("schedule", "tz"):
        return "expr" in definition["schedule"]
    return path[0] not in ("lint", "deleteAfterRun")
