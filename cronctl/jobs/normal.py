"""A definition: a job's writable fields in the one form that is compared, whatever file or release they came from."""

import hashlib
import json
import re
from typing import Any

from cronctl.jobs.mark import strip_marks
from cronctl.jobs.problems import Fault, KeyPath
from cronctl.jobs.schema import Field, job_schema
from cronctl.jobs.tree import Json, without
from cronctl.schedule.cron import default_stagger, parse_cron
from cronctl.schedule.errors import ScheduleError
from cronctl.schedule.instants import parse_instant, stored_time
from cronctl.schedule.zones import zone

Definition = Json
# What JavaScript's trim() removes; Python's strip() has a different list.
BLANKS = " \n\t\r\v\f\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def kind_of(section: str, fields: Json) -> str | None:
    """The stated or implied kind of a schedule or payload."""
    if isinstance(kind := fields.get("kind"), str):
        return kind
    for key, implied in job_schema().fields[section].implied_by.items():
        if fields.get(key) is not None:
            return str(implied)
    if section == "schedule" and fields.get("command") is not None:
        return "stream" if isinstance(fields["command"], list) else "on-exit"
    return None


def pick(fields: Json, schema: Field, ignored: list[KeyPath], path: KeyPath = ()) -> Json:
    """The fields that take effect, trimmed as a gateway trims them. The paths of the others go to `ignored`."""
    picked: Json = {}
    kind = fields.get("kind")
    plain_text = schema.plain_text(kind if type(kind) is str else None)
    for key, value in fields.items():
        shape = type(value)
        if shape is str and key in plain_text:  # most fields, so they skip the questions below
            if text := value.strip(BLANKS):
                picked[key] = text
            continue
        field = schema.fields.get(key, schema.item)
        if value is None or (field and field.read_only):
            continue
        if field is None or field.file_only or (field.kinds and kind not in field.kinds):
            ignored.append((*path, key))
        elif shape is str and str in field.types:
            if field.verbatim:
                if value or schema.item:
                    picked[key] = value
            elif text := value.strip(BLANKS):
                picked[key] = text.lower() if field.lower else text
        elif shape is dict and dict in field.types:
            # An empty failureAlert turns alerts on; any other empty mapping says nothing.
            if (inner := pick(value, field, ignored, (*path, key))) or bool in field.types:
                picked[key] = inner
        elif shape is bool and bool in field.types:
            if value or field.default is not False:
                picked[key] = value
        elif shape in (int, float) and str not in field.types and field.types & {int, float} and abs(value) < 1e18:
            picked[key] = int(value) if int in field.types or value == int(value) else value
        elif shape is list and list in field.types:
            picked[key] = value if field.verbatim else [name for item in value if (name := str(item).strip(BLANKS))]
        else:
            ignored.append((*path, key))
    return picked


def normalize(job: Json, faults: list[Fault]) -> Definition:
    """Complete what `pick` returned. An absent `deleteAfterRun` or `delivery` is for the caller to settle first."""
    payload = job["payload"]
    job.setdefault("enabled", True)
    job.setdefault("wakeMode", "now")
    job.setdefault("sessionTarget", "main" if payload["kind"] == "systemEvent" else "isolated")
    if job["sessionTarget"] == "current" and "sessionKey" not in job:
        job["sessionTarget"] = "isolated"  # as a gateway stores it
    if "description" in job and (text := strip_marks(job.pop("description")).strip(BLANKS)):
        job["description"] = text
    if "agentId" in job:
        job["agentId"] = agent_id(job["agentId"])
    if job["schedule"]["kind"] != "at":
        job.pop("deleteAfterRun", None)
    if payload["kind"] == "script":  # a gateway fills these in, and caps the timeout
        payload["timeoutSeconds"] = min(int(payload.get("timeoutSeconds", 0)) or 300, 900)
        payload.setdefault("toolBudget", 50)
    if payload.get("toolsAllow") == ["*"]:
        del payload["toolsAllow"]
    if "toolsAllow" not in payload:
        payload.pop("toolsAllowIsDefault", None)
    if "runtime" in job:
        known = job_schema().fields["runtime"].fields
        if runtime := {key: value for key, value in job.pop("runtime").items() if value != known[key].default}:
            job["runtime"] = runtime
    _normalize_schedule(job["schedule"], faults)
    _normalize_delivery(job)
    return job


def agent_id(name: str) -> str:
    if re.fullmatch("[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        return name.lower()
    return re.sub("[^a-z0-9_-]+", "-", name.lower()).strip("-")[:64] or "main"


def _normalize_schedule(schedule: Json, faults: list[Fault]) -> None:
    def refuse(key: str, code: str, error: ScheduleError) -> None:
        faults.append(Fault(("schedule", key), code, str(error), error.hint))

    if "tz" in schedule:
        try:
            schedule["tz"] = str(zone(schedule["tz"]))
        except ScheduleError as error:
            refuse("tz", "bad-zone", error)
            schedule["tz"] = "UTC"  # so that the time is still checked
    try:
        if "expr" in schedule:
            schedule["expr"] = " ".join(schedule["expr"].split())
            parse_cron(schedule["expr"])
            if "staggerMs" in schedule and schedule["staggerMs"] == default_stagger(schedule["expr"]):
                del schedule["staggerMs"]
        elif "at" in schedule:
            schedule["at"] = stored_time(parse_instant(schedule["at"], schedule.pop("tz", None)))
    except ScheduleError as error:
        refuse("expr" if "expr" in schedule else "at", "bad-schedule", error)


def _normalize_delivery(job: Json) -> None:
    delivery = job.pop("delivery", {})
    mode = delivery.setdefault("mode", "announce")
    if "completionDestination" in delivery:
        delivery["completionDestination"]["mode"] = "webhook"
    if mode == "webhook":
        job["delivery"] = without(delivery, "channel", "threadId", "accountId")
    elif job["sessionTarget"] != "main":
        job["delivery"] = delivery


def spelled_out(definition: Definition) -> Json:
    """OpenClaw's fields for a definition, leaving nothing for a release to fill in its own way."""
    job = without(definition, "runtime")
    schedule = job["schedule"]
    if "expr" in schedule and (stagger := default_stagger(schedule["expr"])):
        job["schedule"] = {**schedule, "staggerMs": schedule.get("staggerMs", stagger)}
    return job


def fingerprint(value: Any) -> str:
    return hashlib.sha256(_canonical(value).encode()).hexdigest()[:12]


def digest(definition: Definition) -> str:
    """The mark's HASH. Marks outlive releases, so a definition must always give the same one."""
    if "runtime" in definition or "anchorMs" in definition["schedule"]:
        definition = {**without(definition, "runtime"), "schedule": without(definition["schedule"], "anchorMs")}
    return fingerprint(definition)


def one_shot_time(definition: Definition) -> int | None:
    at = definition["schedule"].get("at")
    return parse_instant(at, None) if at else None
