"""`openclaw cron`'s flags, as changes to a job file's fields."""

import re
from typing import Any, NamedTuple

from cronctl.jobs.meaning import session_suits
from cronctl.jobs.normal import kind_of
from cronctl.jobs.problems import CronctlError, KeyPath
from cronctl.jobs.schema import job_schema
from cronctl.jobs.tree import Json, drop, get, put, without
from cronctl.schedule.durations import parse_duration
from cronctl.schedule.zones import local, zone

_PATHS: dict[str, KeyPath] = {
    "name": ("name",),
    "description": ("description",),
    "cron": ("schedule", "expr"),
    "every": ("schedule", "every"),
    "at": ("schedule", "at"),
    "tz": ("schedule", "tz"),
    "stagger": ("schedule", "staggerMs"),
    "session": ("sessionTarget",),
    "message": ("payload", "message"),
    "system_event": ("payload", "text"),
    "command": ("payload", "argv"),
    "wake": ("wakeMode",),
    "model": ("payload", "model"),
    "thinking": ("payload", "thinking"),
    "timeout_seconds": ("payload", "timeoutSeconds"),
    "agent": ("agentId",),
    "announce": ("delivery", "mode"),
    "channel": ("delivery", "channel"),
    "to": ("delivery", "to"),
    "delete_after_run": ("deleteAfterRun",),
    "enable": ("enabled",),
}
_EXCLUSIVE = (("cron", "every", "at"), ("message", "system_event", "command"))


class Settings(NamedTuple):
    """Field values by path. An empty text removes the field."""

    values: dict[KeyPath, Any]

    @classmethod
    def of(cls, flags: Json, now: int, tz: str | None) -> "Settings":
        given = {name: value for name, value in flags.items() if value is not None and name in _PATHS}
        for group in _EXCLUSIVE:
            if len(clashing := [f"--{name.replace('_', '-')}" for name in group if name in given]) > 1:
                raise CronctlError(f"{' and '.join(clashing)} cannot be used together", "choose one")
        if flags.get("exact") and "stagger" in given:
            raise CronctlError("--exact and --stagger cannot be used together", "choose one")
        if flags.get("exact") or given.get("stagger"):
            given["stagger"] = (
                0 if flags.get("exact") or given["stagger"] in ("0", "0s") else parse_duration(given["stagger"])
            )
        if "at" in given:
            given["at"] = _instant(given["at"], now, given.get("tz") or tz)
        if given.get("command"):
            given["command"] = ["sh", "-lc", given["command"]]  # as OpenClaw stores it
        if "announce" in given:
            given["announce"] = "announce" if given["announce"] else "none"
        return cls({_PATHS[name]: value for name, value in given.items()})

    def onto(self, fields: Json) -> Json:
        """A new kind of schedule or payload takes away the fields that only suited the old one."""
        for section in ("schedule", "payload"):
            schema = job_schema().fields[section]
            stated = {path[1]: value for path, value in self.values.items() if path[0] == section}
            if kind := kind_of(section, stated):
                old = fields.get(section, {})
                kept = {
                    key: kind if key == "kind" else value
                    for key, value in old.items()
                    if schema.fields[key].suits(kind) and (key not in schema.implied_by or key in stated)
                }
                fields = {**fields, section: kept}
                if section == "payload" and old and kind != kind_of(section, old):
                    fields = (
                        fields
                        if session_suits(fields.get("sessionTarget") or "", kind)
                        else without(fields, "sessionTarget")
                    )
                    if kind == "systemEvent" and get(fields, ("delivery", "mode")) != "webhook":
                        fields = without(fields, "delivery")
        if self.values.get(("delivery", "mode")) == "announce" and get(fields, ("delivery", "mode")) == "webhook":
            fields = drop(fields, ("delivery", "to"))
        for path, value in self.values.items():
            fields = drop(fields, path) if value == "" else put(fields, path, value)
        return {key: value for key, value in fields.items() if value != {} or key != "delivery"}


def _instant(text: str, now: int, tz: str | None) -> str:
    """A file has to mean the same tomorrow, so `20m` is written as the time that it is."""
    if not re.fullmatch(r"\+?([0-9.]+ ?[A-Za-z]+ ?)+", text) or re.match(r"[0-9]{8}T", text):
        return text
    return local(now + parse_duration(text.removeprefix("+")) + 999, zone(tz)).isoformat()
