"""Older spellings in a stored job, translated as OpenClaw translates them when it loads a store."""

from typing import Any

from cronctl.jobs.normal import kind_of
from cronctl.jobs.tree import Json, without
from cronctl.schedule.instants import LATEST, stored_time

_DELIVERY_KEYS = ("deliver", "channel", "provider", "to", "bestEffortDeliver")
_MOVED_TO_PAYLOAD = ("model", "thinking", "timeoutSeconds", "allowUnsafeExternalContent", *_DELIVERY_KEYS)
_OLD_TOP_KEYS = frozenset(("jobId", "message", "text", *_MOVED_TO_PAYLOAD))
_KINDS = {kind.lower(): kind for kind in ("agentTurn", "systemEvent")}


def modernize(raw: Json) -> Json:
    """The same job in today's spellings, with kinds stated. Keys that OpenClaw does not know are kept."""
    job = dict(raw)
    if not _OLD_TOP_KEYS.isdisjoint(raw):
        job = _move_top_keys(job)
    if isinstance(job.get("schedule"), dict):
        job["schedule"] = _schedule(_with_kind("schedule", job["schedule"]), raw)
    if isinstance(job.get("payload"), dict):
        job["payload"] = _with_kind("payload", job["payload"])
        if not job["payload"].keys().isdisjoint(_DELIVERY_KEYS):
            job = _move_delivery(job)
    if isinstance(delivery := job.get("delivery"), dict):
        if (mode := _text(delivery.get("mode")).lower()) not in ("none", "webhook"):
            mode = "announce"
        job["delivery"] = {**delivery, "mode": mode}
        if type(delivery.get("threadId")) is int:
            job["delivery"]["threadId"] = str(delivery["threadId"])
    if job.get("wakeMode") not in (None, "now", "next-heartbeat"):
        job["wakeMode"] = "next-heartbeat"  # a gateway wakes the agent only on exactly "now"
    return job


def _text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else ""


def _with_kind(section: str, fields: Json) -> Json:
    stated = _text(fields.get("kind")).lower()
    if stated:
        kind: str | None = _KINDS.get(stated, stated)
    else:
        kind = "at" if "atMs" in fields else "cron" if "cron" in fields else kind_of(section, without(fields, "kind"))
    return fields if kind == fields.get("kind") else {**fields, "kind": kind}


def _move_top_keys(job: Json) -> Json:
    payload = job.get("payload")
    if not isinstance(payload, dict):
        payload = next(({key: job[key]} for key in ("message", "text") if _text(job.get(key))), None)
    if payload is None:
        return job
    if _with_kind("payload", payload)["kind"] == "agentTurn":
        payload = {key: job[key] for key in _MOVED_TO_PAYLOAD if key in job} | payload
    return {**without(job, *_OLD_TOP_KEYS), "payload": payload}


def _schedule(schedule: Json, raw: Json) -> Json:
    if "cron" in schedule:
        schedule = {**without(schedule, "cron"), "expr": _text(schedule.get("expr")) or schedule["cron"]}
    if schedule["kind"] == "at":
        at: Any = schedule.get("atMs", schedule.get("at"))
        if _text(at).isascii() and _text(at).isdigit() and len(at) < 20:
            at = int(at)
        if isinstance(at, int | float) and 0 < at < LATEST:
            at = stored_time(int(at))
        schedule = {**without(schedule, "atMs"), "at": at}
    if schedule["kind"] == "every" and "anchorMs" not in schedule and type(raw.get("createdAtMs")) is int:
        schedule = {**schedule, "anchorMs": raw["createdAtMs"]}
    if (stagger := _text(schedule.get("staggerMs"))).isdecimal() and len(stagger) < 16:
        schedule = {**schedule, "staggerMs": int(stagger)}
    return schedule


def _move_delivery(job: Json) -> Json:
    old = job["payload"]
    if old["kind"] != "agentTurn":
        return job
    delivery = dict(job["delivery"]) if isinstance(job.get("delivery"), dict) else {}
    channel, to = _text(old.get("channel")) or _text(old.get("provider")), _text(old.get("to"))
    decisive = to or isinstance(old.get("deliver"), bool) or isinstance(old.get("bestEffortDeliver"), bool)
    if old.get("deliver") is False:
        delivery["mode"] = "none"
    elif old.get("deliver") is True or to:
        delivery["mode"] = "announce"
    if channel and (decisive or not delivery.get("channel")):
        delivery["channel"] = channel
    if to:
        delivery["to"] = to
    if isinstance(old.get("bestEffortDeliver"), bool):
        delivery["bestEffort"] = old["bestEffortDeliver"]
    return {**job, "payload": without(old, *_DELIVERY_KEYS), "delivery": delivery}
