"""A project and its target, each opened only when it is first needed."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from cronctl.jobs import secrets
from cronctl.jobs.job import Job, LiveJob, find_one
from cronctl.jobs.problems import CronctlError
from cronctl.jobs.tree import Json, get
from cronctl.project.config import Config, NoProject, find_root, load_config, store_path
from cronctl.project.load import Project, load_project
from cronctl.system.clock import Clock, now_ms
from cronctl.system.files import from_os, short_path

if TYPE_CHECKING:
    from cronctl.reconcile.records import Records
    from cronctl.targets.base import Target


class Workspace:
    """Close it, or use it in a `with` block, to end its connection to a gateway."""

    def __init__(
        self,
        config: Config,
        *,
        store: str | os.PathLike[str] | None = None,
        gateway: str | None = None,
        environ: Mapping[str, str] = os.environ,
        clock: Clock = now_ms,
        say: Callable[[str], object] = lambda remark: None,
    ) -> None:
        if store is not None and gateway is not None:
            raise CronctlError("--store and --gateway name two targets", "give one of them")
        if store == "" or gateway == "":
            raise CronctlError("the target is empty", "is a shell variable unset?")
        self.config, self.environ, self.clock, self.say = config, environ, clock, say
        self.overrides: dict[str, str] = {"gateway": gateway} if gateway else {}
        if store:
            self.overrides["store"] = from_os(os.path.abspath(os.path.expanduser(store)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if "target" in self.__dict__:
            self.target.close()

    def on(self, config: Config) -> "Workspace":
        """The same options on another reading of the project."""
        return Workspace(config, environ=self.environ, clock=self.clock, say=self.say, **self.overrides)

    @property
    def in_project(self) -> bool:
        return self.config.document is not None

    @cached_property
    def project(self) -> Project:
        return load_project(self.config, None if self.in_project else [])

    @property
    def jobs(self) -> list[Job]:
        """Raises InvalidFiles if any job file is wrong."""
        return self.project.checked().jobs

    def bound_jobs(self) -> list[Job]:
        jobs = self.jobs
        secrets.require([text for job in jobs for text in job.templates.values()], self.environ)
        return [job.bound(self.environ) if job.templates else job for job in jobs]

    @cached_property
    def redact(self) -> secrets.Redactor:
        return secrets.Redactor(self.project.variables(self.environ).values())

    def redact_for(self, live: Iterable[LiveJob | None]) -> secrets.Redactor:
        """Also for live values that came from the environment, though the variable has since changed or gone."""
        ours = {job.label: job for job in live if job and job.belongs_to(self.config.name)}
        paths = [(job.id, path) for job in self.project.jobs for path in job.templates]
        paths += [
            (job_id, path) for job_id, job in (self.records.jobs() if ours else {}).items() for path in job["env"]
        ]
        values = [get(ours[job_id].definition, path) for job_id, path in paths if job_id in ours]
        return self.redact.also(value for value in values if isinstance(value, str) and "${env:" not in value)

    @property
    def target_settings(self) -> Json:
        """As written, with any `${env:…}` still in place. Empty for the default target."""
        own = self.config.settings.get("target") or {}
        return {**self.overrides, "allowInsecure": own.get("allowInsecure")} if self.overrides else own

    @cached_property
    def target(self) -> "Target":
        written = self.target_settings
        settings = written if self.overrides else secrets.expand(written, self.environ)
        if "temporal" in settings:
            return self._temporal(settings, written["temporal"])
        if "gateway" in settings:
            return self._gateway(
                settings["gateway"], written["gateway"], allow_insecure=bool(settings.get("allowInsecure"))
            )
        from cronctl.openclaw.install import Installation
        from cronctl.targets.file import FileTarget

        if settings:
            path = store_path(self.config.home, settings["store"])
            label = None if settings["store"] == written["store"] else written["store"]
            return FileTarget(path, self.environ, label)
        here = Installation.default(self.environ)
        if not (file := FileTarget(here.store, self.environ)).guard.taken():
            return file
        why = "OpenClaw has moved its jobs to SQLite" if file.guard.migrated() else "OpenClaw's gateway is running"
        self.say(f"{why}, so this goes through {here.url}, not {short_path(here.store)}")
        gateway = self._gateway(here.url, here.url, allow_insecure=False)
        gateway.identity = file.identity  # the same jobs, so records and saved plans carry over
        return gateway

    def _gateway(self, url: str, label: str, *, allow_insecure: bool) -> "Target":
        from cronctl.openclaw.access import Access
        from cronctl.targets.gateway import GatewayTarget

        return GatewayTarget(Access.find(url, self.environ, allow_insecure=allow_insecure, label=label), self.clock)

    def _temporal(self, settings: Json, label: str) -> "Target":
        from importlib.util import find_spec

        if find_spec("temporalio") is None:
            hint = 'in your clone of cronctl, run: pip install ".[temporal]"'
            raise CronctlError("a temporal target needs the extra cronctl[temporal], which is not installed", hint)
        from cronctl.temporal.connection import Address
        from cronctl.temporal.target import TemporalTarget

        return TemporalTarget(Address.of(settings, self.config, self.environ), label, self.clock)

    @cached_property
    def records(self) -> "Records":
        from cronctl.reconcile.records import Records

        return Records(self.config.name, self.config.env, self.target.identity, self.target.label)

    def read(self) -> list[LiveJob]:
        live = self.target.read()
        for warning in self.target.warnings():
            self.say(warning)
        return live

    def find_live(self, wanted: str, live: Sequence[LiveJob]) -> LiveJob:
        def names(job: LiveJob) -> tuple[str | None, ...]:
            ours = job.label if job.belongs_to(self.config.name) else None
            return ours, job.id, job.label, job.name

        if not any(wanted in names(job)[:2] for job in live):
            file = next((file for file in self.project.files if wanted in file.names[:2]), None)
            if file and any(file.job.id == names(job)[0] for job in live):
                wanted = file.job.id
            elif file and not any(wanted in names(job) for job in live):
                raise CronctlError(f"{file.job.id} is not on {self.target.label} yet", "run cronctl apply first")
        return find_one(wanted, live, names, f"on {self.target.label}")


def bare_config(folder: Path) -> Config:
    """For commands that can do without a project."""
    folder = Path(os.path.abspath(folder))
    return Config(folder, folder, {"project": ""})


def find_config(
    folder: Path, env: str | None, environ: Mapping[str, str], *, optional: bool = False, lenient: bool = False
) -> Config:
    try:
        return load_config(find_root(folder), env, environ, lenient=lenient)
    except NoProject:
        if not optional or env:
            raise
        return bare_config(folder)


def load(
    folder: str | os.PathLike[str] = ".",
    *,
    env: str | None = None,
    store: str | os.PathLike[str] | None = None,
    gateway: str | None = None,
    environ: Mapping[str, str] = os.environ,
    clock: Clock = now_ms,
) -> Workspace:
    """Read and check the project at or above `folder`. Raises InvalidFiles with every problem found."""
    workspace = Workspace(
        find_config(Path(folder), env, environ), store=store, gateway=gateway, environ=environ, clock=clock
    )
    workspace.project.checked()
    return workspace
