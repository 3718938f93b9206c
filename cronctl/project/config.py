"""`cronctl.yaml`."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cronctl.jobs import secrets
from cronctl.jobs.problems import CronctlError, Fault, InvalidFiles, KeyPath, did_you_mean, dotted
from cronctl.jobs.schema import job_schema, project_schema
from cronctl.jobs.tree import Json, get, leaves, merge, without
from cronctl.project.document import Document
from cronctl.schedule.durations import parse_duration
from cronctl.schedule.errors import ScheduleError
from cronctl.schedule.zones import zone
from cronctl.system.files import short_path, to_os

FILE_NAME = "cronctl.yaml"
_PARSED: dict[KeyPath, Callable[[str], object]] = {
    ("timezone",): zone,
    ("policy", "minInterval"): parse_duration,
    ("sync", "every"): parse_duration,
    ("runtime", "heartbeat"): parse_duration,
    ("runtime", "drain"): parse_duration,
}


class Config(NamedTuple):
    root: Path
    """Where the job files start."""
    home: Path
    """Where target and runtime paths start. It differs from `root` when the files are an export of a commit."""
    settings: Json
    """With the chosen environment laid over them."""
    env: str | None = None
    document: Document | None = None

    @property
    def name(self) -> str:
        return str(self.settings["project"])

    @property
    def timezone(self) -> str | None:
        return self.settings.get("timezone")

    @property
    def job_folders(self) -> list[Path]:
        folders = self.setting("jobs")
        names = [folders] if isinstance(folders, str) else folders
        return [Path(os.path.normpath(self.root / to_os(name))) for name in names]

    def missing_folders(self) -> list[str]:
        return [short_path(folder) for folder in self.job_folders if not folder.exists()]

    def setting(self, *path: str) -> Any:
        """A value, or the schema's default for it."""
        value, field = get(self.settings, path), project_schema().at(path)
        return field.default if value is None and field else value

    def path(self, text: str) -> Path:
        return _path(self.home, text)

    def overrides(self, path: KeyPath) -> bool:
        """Whether the chosen environment has a default of its own for this job field."""
        own = [("defaults", *path), *[("timezone",)] * (path == ("schedule", "tz"))]
        return any(self.env and self.document and self.document.has(("environments", self.env, *at)) for at in own)


def _path(home: Path, text: str) -> Path:
    return Path(os.path.normpath(home / os.path.expanduser(to_os(text))))


def store_path(home: Path, text: str) -> Path:
    """A folder stands for the `jobs.json` in it."""
    path = _path(home, text)
    return path / "jobs.json" if path.is_dir() or not (path.suffix or path.exists()) else path


class NoProject(CronctlError):
    pass


def find_root(start: Path) -> Path:
    if not start.is_dir():
        raise CronctlError(f"{start} is not a folder", "give -C the folder that holds cronctl.yaml")
    start = Path(os.path.abspath(start))
    for folder in (start, *start.parents):
        if (folder / FILE_NAME).exists():
            return folder
    hint = "run cronctl init to start a project, or cronctl import to begin from live jobs"
    raise NoProject(f"no {FILE_NAME} in {short_path(start)} or above it", hint)


def load_config(root: Path, env: str | None, environ: Mapping[str, str], *, lenient: bool = False) -> Config:
    """`lenient` is for `validate`, which needs no variable."""
    document = Document(str(root / FILE_NAME), project_schema())
    problems = document.problems or [document.problem(fault) for fault in _check(document.data, root)]
    if problems:
        raise InvalidFiles(problems)
    environments = document.data.get("environments") or {}
    if env is not None and env not in environments:
        hint = did_you_mean(env, environments) or f"{FILE_NAME} has: {', '.join(environments) or 'none'}"
        raise CronctlError(f"no environment named {env!r}", hint)
    settings = without(document.data, "environments")
    for key, value in environments.get(env, {}).items():
        base = settings.get(key)
        if key == "target" or not isinstance(value, dict) or not isinstance(base, dict):
            settings[key] = value
        else:
            settings[key] = merge(base, value) if key == "defaults" else base | value
    # These decide what the jobs are, so they are filled in at once.
    early: Json = {key: settings[key] for key in ("project", "jobs", "timezone") if key in settings}
    stand_ins = {
        name: "UTC" for name in secrets.references(without(early, "jobs")) if lenient and not environ.get(name)
    }
    settings |= secrets.expand(early, {**environ, **stand_ins})
    return Config(root, root, settings, env, document)


def check_defaults(defaults: Json, at: KeyPath) -> Iterator[Fault]:
    own = [("id",), ("name",), ("schedule", "command")]
    own += [(section, key) for section in ("schedule", "payload") for key in job_schema().fields[section].implied_by]
    for path in own:
        if get(defaults, path) is not None:
            message = f"{dotted(path)} cannot have a default"
            yield Fault((*at, *path), "bad-default", message, "set it in each job", at_key=True)


def _check(data: Json, root: Path) -> Iterator[Fault]:
    scopes: dict[KeyPath, Json] = {(): data}
    scopes |= {("environments", name): scope for name, scope in (data.get("environments") or {}).items()}
    targets: dict[object, KeyPath] = {}
    for at, scope in scopes.items():
        yield from check_defaults(scope.get("defaults") or {}, (*at, "defaults"))
        for path, parse in _PARSED.items():
            try:
                if (value := get(scope, path)) is not None and "${env:" not in value:
                    parse(value)
            except ScheduleError as error:
                yield Fault((*at, *path), "bad-value", str(error), error.hint)
        for name in get(scope, ("policy", "required")) or ():
            if job_schema().at(tuple(name.split("."))) is None:
                hint = "write a path such as payload.timeoutSeconds"
                yield Fault((*at, "policy", "required"), "bad-value", f"jobs have no field {name!r}", hint)
        for path, value in leaves(scope):
            if value == "" and path[0] != "environments" and "env" not in path and path[0] != "defaults":
                yield Fault((*at, *path), "bad-value", f"{dotted(path)} is empty", "give it a value, or remove it")
        if (first := targets.setdefault(_place(scope.get("target"), root), at)) != at:
            other = f"environment {first[1]}" if first else "the project itself"
            message = f"environment {at[1]} has the same target as {other}, so each would undo the other"
            yield Fault((*at, "target"), "shared-target", message, "give it a target of its own")


def _place(target: Json | None, root: Path) -> object:
    target = target or {"store": "~/.openclaw/cron/jobs.json"}
    if "store" in target:
        return store_path(root, target["store"]).resolve()
    address = target.get("gateway") or target["temporal"]
    return (
        address.lower().replace("localhost", "127.0.0.1").rstrip("/"),
        target.get("namespace") or "default",
        target.get("taskQueue"),
    )
