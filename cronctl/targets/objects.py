"""What a change makes of a job object, for the targets where cronctl writes the whole object itself."""

from cronctl.jobs.mark import remarked
from cronctl.jobs.tree import Json, put, without
from cronctl.openclaw.stored import rewritten
from cronctl.plan.changes import Change
from cronctl.schedule.slots import slots_of


def changed_object(change: Change, job_id: str, now: int) -> Json:
    """For any change but a delete. `job_id` is the live id."""
    assert change.mark and change.job
    raw = change.live.raw if change.live else {**change.job.former, "createdAtMs": now}
    if change.action == "adopt":
        return {**raw, "id": raw.get("id") or job_id, "description": remarked(raw, change.mark)}
    definition = change.after
    if definition["schedule"]["kind"] == "every" and "anchorMs" not in definition["schedule"]:
        definition = put(definition, ("schedule", "anchorMs"), now)
    return {"id": job_id, **rewritten(raw, definition, change.mark)}


def changed_state(change: Change, job: Json, now: int) -> Json:
    """For a create or an update. `job` is the changed object."""
    state = change.live.state if change.live else {}
    if not job["enabled"]:
        return without(state, "nextRunAtMs")
    if not change.reschedules:
        return state
    if change.live and not change.live.active and state.keys() & {"autoDisabled", "scheduleErrorCount"}:
        state = {**without(state, "autoDisabled", "scheduleErrorCount"), "consecutiveErrors": 0}
    if change.rearms:
        state = {**without(state, "lastStatus"), "lastRunStatus": "ok"}
    due = slots_of(job["schedule"], job["id"]).after(now)
    return {**state, "nextRunAtMs": due} if due else without(state, "nextRunAtMs")
