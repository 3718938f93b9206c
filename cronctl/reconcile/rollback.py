"""Undoing the last apply, by sending what it replaced through the planner."""

from collections.abc import Sequence

from cronctl.jobs.job import Job, LiveJob
from cronctl.jobs.meaning import routes
from cronctl.jobs.problems import CronctlError
from cronctl.jobs.tree import Json
from cronctl.plan.changes import Pair, Plan
from cronctl.plan.planner import make_plan
from cronctl.reconcile.apply import Replan
from cronctl.reconcile.records import Records


def last_apply(records: Records, label: str) -> Json:
    if (record := records.last()) is None:
        raise CronctlError(
            f"this machine has no record of an apply to {label}", "undo the commit with git revert, then apply"
        )
    return record


def undoing(record: Json, *, keeps_runtime: bool) -> Replan:
    """Jobs that the apply did not touch are kept out of the planner's sight, so they cannot be taken for deleted."""
    project = record["project"]
    # What a broken job was cannot be planned, so its repair stays.
    changes = [change for change in record["changes"] if change["before"] or change["action"] == "create"]
    ids = {change["id"] for change in changes}
    jobs = [_restored(change) for change in changes if change["before"]]

    def untouched(job: LiveJob) -> bool:
        return job.belongs_to(project) and job.label not in ids

    def replan(live: Sequence[LiveJob], now: int) -> Plan:
        plan = make_plan(jobs, [job for job in live if not untouched(job)], project, now, keeps_runtime=keeps_runtime)
        rest = [Pair(Job(job.label, job.definition), job) for job in live if untouched(job) and job.definition]
        return plan._replace(unchanged=plan.unchanged + rest, unmanaged=[])

    return replan


def _restored(change: Json) -> Job:
    """A recorded recipient may have come from the environment of an older commit, so none is shown."""
    private = [(*path, "to") for path, _ in routes(change["before"])]
    templates = {tuple(path): text for path, text in change["templates"]}
    return Job(change["id"], change["before"], templates=templates, private=private, former=change["object"])
