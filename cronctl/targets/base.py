from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol, runtime_checkable

from cronctl.jobs.job import LiveJob
from cronctl.jobs.runs import Run
from cronctl.jobs.tree import Json
from cronctl.plan.changes import Change


class Progress(Protocol):
    def done(self, change: Change) -> None:
        """The change is on the target, durably."""

    def waiting(self, reason: str) -> None: ...


class Target(Protocol):
    label: str
    """For people. It holds no secret."""
    identity: str
    """The same for every spelling of one target."""
    keeps_runtime: bool
    """Whether it stores a job's `runtime` settings."""
    binds_env: bool
    """Whether `${env:…}` is filled in before a job is sent, rather than where it runs."""

    def read(self) -> list[LiveJob]:
        """Every job, disabled ones included. Writes nothing."""

    def warnings(self) -> list[str]:
        """What a person should know about the target itself, after a `read`."""

    def refusals(self, change: Change) -> list[str]:
        """Why the target would not take this change, as far as can be known without trying."""

    def writing(self) -> AbstractContextManager[object]:
        """Held from the read that a plan is made on until its changes are read back."""

    def carry_out(self, changes: Sequence[Change], now: int, progress: Progress) -> None:
        """In order. The changes were planned on the latest `read`."""

    def history(self, job_id: str) -> Iterator[Run]:
        """A job's runs, newest first, read only as far as they are asked for."""

    def latest_runs(self, limit: int) -> list[Run]:
        """The newest runs of all jobs, deleted ones included where the target keeps them."""

    def scheduler(self) -> str | None:
        """What is running the jobs, if anything is."""

    def close(self) -> None: ...


@runtime_checkable
class RunsJobs(Protocol):
    """A target that is a scheduler too."""

    def run_now(self, job: LiveJob, *, only_if_due: bool) -> Json:
        """Waits for the run. Gives the `run`, or the `reason` why there was none and whether that is `expected`."""
