"""A change as `cron.update` patches. A gateway merges what it is sent, so every removal has to be asked for."""

from cronctl.jobs.normal import Definition, digest, spelled_out
from cronctl.jobs.schema import job_schema
from cronctl.jobs.tree import Json, without
from cronctl.openclaw.stored import marked
from cronctl.plan.changes import Change

_NEVER_NULL = frozenset(("cwd", "env", "input", "noOutputTimeoutSeconds", "outputMaxBytes", "toolBudget"))
_REPLACED_WHOLE = ("schedule", "trigger", "pacing")


def patches(change: Change, *, takes_null: bool) -> list[Json]:
    """One patch, or two where a field can be removed only by passing through another kind of payload."""
    assert change.mark and change.live
    before, after = change.before, change.after
    if change.live.stopped:
        before = {**before, "enabled": False}
    steps = []
    if before and _has_stuck_fields(before, after, takes_null=takes_null):
        # The halfway job is disabled, and marked as ours and up to date, so an interruption is neither a run nor drift.
        halfway = _halfway(before, takes_null=takes_null)
        steps.append(
            _patch(before, halfway) | _description(marked(halfway, change.mark._replace(hash=digest(halfway))))
        )
        before = halfway
    last = _patch(before, after) | _description(marked(after, change.mark))
    if not takes_null and change.rearms:
        last["state"] = {"lastRunAtMs": 0}
    return [*steps, last]


def _description(fields: Json) -> Json:
    return {"description": fields["description"]}


def _removed(before: Definition, after: Definition, section: str) -> set[str]:
    """A boolean is removed by sending false, which works everywhere."""
    old, new = before.get(section, {}), after.get(section, {})
    return {key for key, value in old.items() if key not in new and not isinstance(value, bool)}


def _has_stuck_fields(before: Definition, after: Definition, *, takes_null: bool) -> bool:
    in_payload = _removed(before, after, "payload") if before["payload"]["kind"] == after["payload"]["kind"] else set()
    if takes_null:
        return not in_payload.isdisjoint(_NEVER_NULL)
    return bool(in_payload or ("delivery" in after and _removed(before, after, "delivery")))


def _halfway(before: Definition, *, takes_null: bool) -> Definition:
    text = "This job is being changed. Apply again to finish."
    if takes_null:
        delivery = before.get("delivery", {"mode": "none"})
        return before | {
            "enabled": False,
            "sessionTarget": "isolated",
            "payload": {"kind": "agentTurn", "message": text},
            "delivery": delivery,
        }
    return without(before, "delivery") | {
        "enabled": False,
        "sessionTarget": "main",
        "payload": {"kind": "systemEvent", "text": text},
    }


def _patch(before: Definition, after: Definition) -> Json:
    """Only what differs is sent: an unchanged `schedule` or `enabled` would move the next run."""
    old, new = spelled_out(before) if before else {}, spelled_out(after)
    patch: Json = {}
    for key in (*new, *old):
        was, value = old.get(key), new.get(key)
        if was == value or key in ("description", "owner"):
            continue
        if key == "schedule" and "expr" in new[key]:
            patch[key] = {"staggerMs": 0, **new[key]}  # or the old one would outlive its expression
        elif key == "deleteAfterRun":
            patch[key] = bool(value)
        elif key == "delivery" and value is None:
            if old[key]["mode"] == "webhook":  # the gateway itself drops any other delivery of a main job
                patch[key] = {"mode": "none"}
        elif key in _REPLACED_WHOLE or not isinstance(value, dict) or not isinstance(was, dict):
            patch[key] = value
        elif key == "payload" and was["kind"] != value["kind"]:
            patch[key] = value | ({"toolsAllow": None} if "toolsAllow" in was.keys() - value.keys() else {})
        else:
            patch[key] = _merging(was, value, (key,))
    return patch


def _merging(old: Json, new: Json, path: tuple[str, ...]) -> Json:
    fields = dict(new)
    for key, was in old.items():
        if key not in new:
            fields[key] = False if isinstance(was, bool) else None
        elif isinstance(was, dict) and (field := job_schema().at((*path, key))) and field.fields:
            fields[key] = _merging(was, new[key], (*path, key))
    return fields
