"""Git, the live jobs and the time go in; a plan comes out. Every target shares this."""

from collections.abc import Sequence

from cronctl.jobs.job import Job, LiveJob
from cronctl.jobs.mark import Mark
from cronctl.jobs.normal import digest, one_shot_time
from cronctl.jobs.tree import without
from cronctl.plan.changes import Change, Pair, Plan
from cronctl.plan.pairing import pair


def make_plan(
    jobs: Sequence[Job],
    live: Sequence[LiveJob],
    project: str,
    now: int,
    *,
    keeps_runtime: bool = True,
    take_over: str | None = None,
) -> Plan:
    """`jobs` have their environment references filled in."""
    if not keeps_runtime:
        jobs = [job._replace(definition=without(job.definition, "runtime")) for job in jobs]
        live = [other._replace(definition=without(other.definition, "runtime")) for other in live]
    pairing = pair(jobs, live, project, take_over)
    plan = Plan([], [], [], pairing.unmanaged, [], len(pairing.paired) + len(pairing.orphans))
    for job in jobs:
        other = pairing.paired.get(job.id)
        mark = Mark(project, job.id, digest(job.definition))
        change = Change(job.id, "update" if other else "create", False, job, other, mark)
        at = one_shot_time(job.definition)
        is_past = at is not None and at <= now
        if other and change.before == change.after:
            if other.mark != mark or not other.raw.get("id"):
                plan.changes.append(change._replace(action="adopt"))
            else:
                (plan.past if is_past else plan.unchanged).append(Pair(job, other))
        elif is_past and not _switches_off(change):
            plan.past.append(Pair(job, other))
        else:
            plan.changes.append(change._replace(drift=other is not None and has_drifted(other)))
    for copy in pairing.copies:
        assert copy.mark
        if copy.definition and digest(copy.definition) == digest(
            pairing.paired[copy.mark.id].definition or {"schedule": {}}
        ):
            plan.changes.append(Change(copy.mark.id, "delete", live=copy, extra=True))
        else:
            plan.strays.append(copy)
    plan.changes.extend(Change(other.label, "delete", has_drifted(other), live=other) for other in pairing.orphans)
    return plan


def _switches_off(change: Change) -> bool:
    """A one-shot can be past its time and still to run, after downtime or between retries. A pause must reach it."""
    waiting = change.live is not None and change.live.active
    return waiting and not change.after["enabled"] and change.before["schedule"] == change.after["schedule"]


def has_drifted(live: LiveJob) -> bool:
    return not (live.mark and live.definition and live.mark.hash == digest(live.definition))


def is_mass_delete(plan: Plan) -> bool:
    going = sum(change.action == "delete" and not change.extra for change in plan.changes)
    return going > 0 and (not plan.pairs or (going > 3 and going * 3 > plan.owned))
