"""A job as git has it, and as a target has it."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from cronctl.jobs import secrets
from cronctl.jobs.mark import Mark
from cronctl.jobs.meaning import is_url, routes
from cronctl.jobs.normal import BLANKS, Definition, one_shot_time
from cronctl.jobs.problems import CronctlError, KeyPath, did_you_mean, dotted
from cronctl.jobs.schema import job_schema
from cronctl.jobs.tree import Json, get, put
from cronctl.schedule.slots import Slots, slots_of

T = TypeVar("T")


class Job(NamedTuple):
    """A job in git."""

    id: str
    definition: Definition
    """With `${env:…}` references still in place, until `bound`."""
    file: str = ""
    templates: Mapping[KeyPath, str] = {}
    """The fields that refer to the environment, as written."""
    private: Collection[KeyPath] = ()
    """Fields that may have come from the environment, and so are not shown."""
    former: Mapping[str, Any] = {}
    """The object that a rollback brings back, for its id and the keys that are not ours."""

    def bound(self, environ: Mapping[str, str]) -> "Job":
        definition = self.definition
        for path, template in self.templates.items():
            value, field = secrets.expand(template, environ), job_schema().at(path)
            if field and not field.verbatim:
                value = value.strip(BLANKS).lower() if field.lower else value.strip(BLANKS)
            definition = put(definition, path, value)
        for path, route in routes(definition) if self.templates else ():
            if route.get("mode") == "webhook" and not is_url(route["to"]):
                raise CronctlError(
                    f"{self.id}: {dotted(path)}.to does not expand to an http(s) URL", "check the variable"
                )
        return self._replace(definition=definition)


class LiveJob(NamedTuple):
    """A job on a target."""

    id: str
    """Made from the name where a store has none."""
    name: str
    raw: Json
    """As the target holds it."""
    state: Json
    mark: Mark | None
    definition: Definition
    """Empty when the job makes no sense."""
    nonsense: str = ""
    """Why it makes no sense."""
    ignored: tuple[KeyPath, ...] = ()
    """Keys that OpenClaw does not act on."""
    stopped: bool = False
    """The scheduler itself disabled it, so its definition still counts as enabled."""
    repeated: bool = False
    """Another job has the same id."""

    @property
    def active(self) -> bool:
        return bool(self.definition.get("enabled")) and not self.stopped

    @property
    def templates(self) -> dict[KeyPath, str]:
        """The fields that a Temporal worker is to fill in from its environment."""
        return {tuple(path): text for path, text in get(self.raw, ("cronctl", "env")) or ()}

    @property
    def created(self) -> int:
        created = self.raw.get("createdAtMs")
        return created if type(created) is int else 0

    @property
    def label(self) -> str:
        """What people call it: its id in git, or a live id that can be read, or its name."""
        if self.mark:
            return self.mark.id
        return self.name if re.fullmatch("[0-9a-f-]{32,}", self.id) else self.id

    @property
    def last_status(self) -> str:
        return str(self.state.get("lastRunStatus") or self.state.get("lastStatus") or "")

    def belongs_to(self, project: str | None) -> bool:
        return self.mark is not None and self.mark.project == project

    def slots(self) -> Slots:
        return slots_of(self.definition["schedule"], self.id, self.created)

    def next_run(self, now: int) -> int | None:
        """In the past for a job that is overdue."""
        if not self.active:
            return None
        unfired = None if self.number("lastRunAtMs") else one_shot_time(self.definition)
        return self.number("nextRunAtMs") or unfired or self.slots().after(now)

    def number(self, key: str) -> int | None:
        """A figure from `state`, which other programs write."""
        value = self.state.get(key)
        return int(value) if isinstance(value, int | float) and 0 <= value < 2e14 else None


def uses_agent(definition: Definition) -> bool:
    return get(definition, ("payload", "kind")) in ("agentTurn", "systemEvent")


def find_one(wanted: str, jobs: Sequence[T], names: Callable[[T], Sequence[str | None]], where: str) -> T:
    """The job that a JOB argument means. `names` lists what a job answers to, the most exact first."""
    every = [names(job) for job in jobs]
    for rank in range(len(every[0]) if every else 0):
        found = [(job, own) for job, own in zip(jobs, every, strict=True) if own[rank] == wanted]
        if len(found) == 1:
            return found[0][0]
        if found:
            choices = ", ".join(str(own[0] or own[1]) for _, own in found)
            raise CronctlError(f"{wanted!r} names {len(found)} jobs {where}", f"use an id: {choices}")
    known: Iterable[str] = (name for own in every for name in own if name)
    raise CronctlError(f"no job {wanted!r} {where}", did_you_mean(wanted, known) or "cronctl list shows the jobs")
