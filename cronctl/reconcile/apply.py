"""Carrying out a plan: check it against what is live now, record, write, read back."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from cronctl.jobs.job import LiveJob
from cronctl.jobs.problems import CronctlError, dotted, plural
from cronctl.plan.changes import Change, Plan
from cronctl.plan.fields import differences
from cronctl.plan.planner import is_mass_delete
from cronctl.plan.saved import Approval, narrowed
from cronctl.reconcile.records import Records
from cronctl.system.clock import Clock
from cronctl.targets.base import Progress, Target

if TYPE_CHECKING:
    from cronctl.project.git import Commit

Replan = Callable[[Sequence[LiveJob], int], Plan]


class Applied(NamedTuple):
    done: list[Change]
    held: list[Change]
    """Drifted jobs that were left as they are."""
    too_late: list[str]
    """One-shots whose time passed between the plan and the apply."""


class MassDelete(CronctlError):
    pass


class Interrupted(CronctlError):
    def __init__(self, cause: CronctlError, done: list[Change], total: int) -> None:
        finished = f"{len(done)} of {plural(total, 'change')} done" + (": " if done else "")
        message = f"{cause}\n{finished}{', '.join(change.id for change in done)}"
        super().__init__(message, "; ".join(filter(None, [cause.hint, "apply again to finish"])))
        self.done = done


class Guards(NamedTuple):
    overwrite_drift: bool = False
    allow_mass_delete: bool = False


class Origin(NamedTuple):
    commit: "Commit | None" = None
    rollback: bool = False


class _Tally:
    def __init__(self, progress: Progress | None) -> None:
        self.changes: list[Change] = []
        self._progress = progress

    def done(self, change: Change) -> None:
        self.changes.append(change)
        if self._progress:
            self._progress.done(change)

    def waiting(self, reason: str) -> None:
        if self._progress:
            self._progress.waiting(reason)


def check_deletes(plan: Plan, guards: Guards) -> None:
    if is_mass_delete(plan) and not guards.allow_mass_delete and plan.count("delete"):
        going = f"{plan.count('delete')} of its {plural(plan.owned, 'live job')}"
        cause = f"this would delete {going}" if plan.pairs else f"the project has no job files, so {going} would go"
        raise MassDelete(cause, "the target is untouched; if that is meant, run cronctl apply --allow-mass-delete")


def apply_plan(
    target: Target,
    replan: Replan,
    approved: list[Approval],
    *,
    records: Records,
    clock: Clock,
    guards: Guards,
    origin: Origin,
    progress: Progress | None = None,
) -> Applied:
    if not approved:
        return Applied([], [], [])
    with target.writing():
        plan = narrowed(replan(target.read(), now := clock()), approved)
        check_deletes(plan, guards)
        held = [change for change in plan.changes if change.drift and not guards.overwrite_drift]
        changes = [change for change in plan.changes if guards.overwrite_drift or not change.drift]
        wanted = {approval.id for approval in approved if approval.action in ("create", "update")}
        too_late = [
            job.id for job, live in plan.past if job.id in wanted and not (live and live.definition == job.definition)
        ]
        if not changes:
            return Applied([], held, too_late)
        record = records.begin(
            plan._replace(changes=changes, deferred=[*plan.deferred, *held]),
            now,
            origin.commit,
            rollback=origin.rollback,
        )
        tally = _Tally(progress)
        try:
            target.carry_out(changes, now, tally)
            _read_back(replan(target.read(), clock()), tally.changes)
        except CronctlError as error:
            raise Interrupted(error, tally.changes, len(changes)) from error
        records.finish(*record)
    too_late += sorted({change.id for change in changes} - {change.id for change in tally.changes})
    return Applied(tally.changes, held, too_late)


def _read_back(plan: Plan, done: list[Change]) -> None:
    ids = {change.id for change in done if not change.extra}
    if left := [change for change in plan.changes if change.id in ids and not change.extra]:
        raise CronctlError("the target does not hold what was written: " + "; ".join(map(_difference, left)))


def _difference(change: Change) -> str:
    paths = (
        [dotted(field.path) for field in differences(change.before, change.after)] if change.action == "update" else []
    )
    return f"{change.id} ({', '.join(paths) or f'still to {change.action}'})"
