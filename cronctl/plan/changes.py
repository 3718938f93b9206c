"""The vocabulary of a plan."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from cronctl.jobs.job import Job, LiveJob
from cronctl.jobs.mark import Mark
from cronctl.jobs.normal import Definition, fingerprint
from cronctl.jobs.tree import without

Action = Literal["create", "update", "delete", "adopt"]


class Change(NamedTuple):
    id: str
    action: Action
    drift: bool = False
    """It would overwrite an edit that was made live."""
    job: Job | None = None
    live: LiveJob | None = None
    mark: Mark | None = None
    """The mark to write."""
    extra: bool = False
    """It deletes an identical second copy of a job that stays."""

    @property
    def before(self) -> Definition:
        return self.live.definition if self.live else {}

    @property
    def after(self) -> Definition:
        """What the target should hold. An interval keeps its live anchor unless git sets one."""
        if self.job is None:
            return {}
        schedule, anchor = self.job.definition["schedule"], self.before.get("schedule", {}).get("anchorMs")
        if anchor is None or schedule["kind"] != "every" or "anchorMs" in schedule:
            return self.job.definition
        return {**self.job.definition, "schedule": {**schedule, "anchorMs": anchor}}

    @property
    def reschedules(self) -> bool:
        return not (self.live and self.live.active) or self.before["schedule"] != self.after["schedule"]

    @property
    def rearms(self) -> bool:
        """It gives a one-shot time to a job whose last run succeeded, which 2026.2.19 would take as done already."""
        succeeded = self.live is not None and self.live.state.get("lastStatus") == "ok"
        return succeeded and "at" in self.after["schedule"] and self.reschedules

    @property
    def key(self) -> str:
        """Stands for exactly this change, as someone saw it. Runs leave it alone; an edit on either side does not."""
        seen = self.live and (self.live.id, self.before or without(self.live.raw, "state", "updatedAtMs"))
        return fingerprint((self.id, self.action, self.drift, self.after, seen))


class Pair(NamedTuple):
    job: Job
    live: LiveJob | None


class Plan(NamedTuple):
    changes: list[Change]
    """Deletes come last."""
    unchanged: list[Pair]
    past: list[Pair]
    """One-shots whose time has gone by."""
    unmanaged: list[LiveJob]
    strays: list[LiveJob]
    """They carry the mark of one of our jobs but differ from it, and are left alone."""
    owned: int
    """How many live jobs are this project's."""
    deferred: Sequence[Change] = ()
    """Changes that this plan leaves out, because it is only for some jobs."""

    @property
    def pairs(self) -> list[Pair]:
        changing = (Pair(change.job, change.live) for change in (*self.changes, *self.deferred) if change.job)
        return [*self.unchanged, *self.past, *changing]

    def count(self, action: Action) -> int:
        return sum(change.action == action for change in self.changes)
