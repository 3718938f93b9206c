"""How jobs are doing."""

from typing import NamedTuple

from cronctl.jobs.job import LiveJob
from cronctl.jobs.runs import Run
from cronctl.jobs.tree import Json

TROUBLED = ("failing", "stuck", "overdue", "stopped", "broken")


class Suspect(NamedTuple):
    """The apply that came just before a turn for the worse."""

    effect: str
    applied_at: int
    commit: Json | None
    fields: list[str]


class JobHealth(NamedTuple):
    job: LiveJob
    status: str
    """One of `TROUBLED`, or `ok`, `running`, `new`, `done` or `disabled`."""
    detail: str
    cause: str
    next_run: int | None
    last_run: int | None
    recent: list[Run]
    """Newest first."""
    tokens: int | None
    """The mean of a run."""
    tokens_per_30_days: int | None
    suspect: Suspect | None = None


class Status(NamedTuple):
    project: str | None
    target: str
    now: int
    zone: str | None
    scheduler: str | None
    jobs: list[JobHealth]
    drifted: list[str]
    unapplied: list[str]
    problems: list[str]
    """Why git could not be compared with the target."""
    advice: list[tuple[str, str]]
    """Lint on jobs that are not in git."""

    @property
    def unscheduled(self) -> bool:
        return self.scheduler is None and any(health.job.active for health in self.jobs)

    @property
    def needs_attention(self) -> bool:
        return bool(
            self.unscheduled or self.drifted or self.problems or any(job.status in TROUBLED for job in self.jobs)
        )
