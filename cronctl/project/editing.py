"""Adding, changing and removing job files. A set of changes is checked as a whole before any of it is written."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from cronctl.jobs.job import Job
from cronctl.jobs.problems import CronctlError, InvalidFiles, KeyPath, Problem, did_you_mean, dotted
from cronctl.jobs.schema import job_schema
from cronctl.jobs.secrets import MASK, only_references, secret_fields
from cronctl.jobs.tree import Json, get, put, without
from cronctl.project import rewrite, scaffold
from cronctl.project.document import Document, read_text
from cronctl.project.flags import Settings
from cronctl.project.load import Project, load_project
from cronctl.project.resolve import JobFile, stem_of
from cronctl.project.spelling import as_written
from cronctl.project.yaml_out import dump
from cronctl.system.files import short_path, to_os

_MESSAGE = ("payload", "message")


class FileChange(NamedTuple):
    job_id: str
    path: Path
    before: str | None
    after: str | None


def select(project: Project, where: Sequence[str]) -> list[JobFile]:
    """The jobs that meet every `path=pattern`, on their resolved fields."""
    tests = []
    for condition in where:
        name, equals, pattern = condition.partition("=")
        if not equals or job_schema().at(path := tuple(name.strip().split("."))) is None:
            known = [f"{top}.{key}" for top, field in job_schema().fields.items() for key in field.fields]
            hint = did_you_mean(name, [*job_schema().fields, *known]) if equals else ""
            raise CronctlError(
                f"--where {condition} is not FIELD=VALUE", hint or "write it like payload.model=openai/*"
            )
        tests.append((path, pattern))
    if project.config.setting("paused"):  # or every job would match enabled=false
        project = load_project(project.config._replace(settings=without(project.config.settings, "paused")))
    return [file for file in project.files if all(_matches(file, path, pattern) for path, pattern in tests)]


def _matches(file: JobFile, path: tuple[str, ...], pattern: str) -> bool:
    fields = {**file.job.definition, "id": file.job.id}
    fields = put(fields, *as_written(("schedule", "everyMs"), get(fields, ("schedule", "everyMs"))))
    value = get(fields, path)
    texts = (
        value
        if isinstance(value, list)
        else ["" if value is None else str(value).lower() if isinstance(value, bool) else str(value)]
    )
    return any(text == pattern or fnmatchcase(text, pattern) for text in texts)


def added(project: Project, settings: Settings) -> FileChange:
    fields = settings.onto({})
    needs = {
        "name": "--name",
        "schedule": "--cron, --every or --at",
        "payload": "--message, --system-event or --command",
    }
    if missing := [flags for key, flags in needs.items() if not fields.get(key)]:
        raise CronctlError(f"a new job needs {'; and '.join(missing)}")
    if same := next((file for file in project.files if file.job.definition["name"] == fields["name"].strip()), None):
        raise CronctlError(
            f"{short_path(same.job.file)} already has this name", f"change it with cronctl edit {same.job.id}"
        )
    folder = project.config.job_folders[0]
    stem = scaffold.unused(scaffold.slug(fields["name"]), taken_stems(project))
    path = folder / to_os(f"{stem}.yaml")
    return FileChange(stem, path, None, scaffold.job_text(project.config.root, path, fields))


def taken_stems(project: Project) -> set[str]:
    folder = project.config.job_folders[0]
    names = os.listdir(folder) if folder.exists() else ()
    return {stem_of(name).lower() for name in names} | {job.id.lower() for job in project.jobs}


def edited(project: Project, files: Sequence[JobFile], settings: Settings) -> list[FileChange]:
    changes = []
    for file in files:
        own = settings
        if file.prompt_file and settings.values.get(_MESSAGE):
            changes.append(prompt_change(project, file, settings.values[_MESSAGE], files))
            own = Settings({path: value for path, value in settings.values.items() if path != _MESSAGE})
        fields = own.onto(file.document.data)
        inherited = project.defaults.suiting(file.job.definition, os.path.dirname(file.job.file))
        for path in [path for path, value in own.values.items() if value == "" and get(inherited, path) is not None]:
            fields = put(fields, path, None)
        changes.append(field_change(file, fields))
    return [change for change in changes if change.before != change.after]


def field_change(file: JobFile, fields: Json) -> FileChange:
    return FileChange(file.job.id, Path(file.job.file), file.document.text, rewrite.rewritten(file.document, fields))


def prompt_change(project: Project, file: JobFile, message: str, together: Iterable[JobFile] = ()) -> FileChange:
    assert file.prompt_file
    meant = {file.job.id, *(other.job.id for other in together)}
    if others := [
        other.job.id for other in project.files if other.prompt_file == file.prompt_file and other.job.id not in meant
    ]:
        cause = f"{dotted(_MESSAGE)} is in {short_path(file.prompt_file)}, which {', '.join(others)} also use(s)"
        raise CronctlError(cause, "edit that file by hand, or give this job a prompt of its own")
    if not message.strip():
        raise CronctlError("a prompt cannot be empty", "nothing was changed")
    old = read_text(str(file.prompt_file))
    text = message.strip().replace("\r\n", "\n").replace("\n", "\r\n" if "\r\n" in old else "\n")
    return FileChange(file.job.id, file.prompt_file, old, old.replace(old.strip(), text, 1))


def removed(files: Iterable[JobFile]) -> list[FileChange]:
    return [FileChange(file.job.id, Path(file.job.file), file.document.text, None) for file in files]


def texts_of(project: Project, changes: Sequence[FileChange]) -> dict[str, str]:
    prompts = {file.prompt_file for file in project.files}
    return {str(c.path): c.after for c in changes if c.after is not None and c.path not in prompts}


def check(project: Project, changes: Sequence[FileChange]) -> Project:
    """The changed jobs as they would be."""
    texts = texts_of(project, changes)
    changed = load_project(project.config, list(texts), texts)
    if changed.errors:
        raise unchanged_because(changed.errors)
    return changed


def unchanged_because(problems: Iterable[Problem]) -> InvalidFiles:
    return InvalidFiles(problem._replace(hint=f"{problem.hint} (nothing was changed)") for problem in problems)


def masked(changes: Sequence[FileChange], jobs: Iterable[Job]) -> Iterator[FileChange]:
    """For showing. Where a file holds a secret, its fields stand in for its lines, which could spell it in any way."""
    hidden: dict[str, set[KeyPath]] = defaultdict(set)
    for job in jobs:
        hidden[job.file].update(
            path for path, text in secret_fields(job.definition).items() if only_references(text) == MASK
        )

    def shown(text: str | None, paths: set[KeyPath], other: str | None) -> str | None:
        fields, old = (Document("", job_schema(), each or "").data for each in (text, other))
        for path in [path for path in paths if get(fields, path) is not None]:
            fields = put(fields, path, MASK + " changed" * (get(old, path) not in (None, get(fields, path))))
        return text and dump(fields)

    for change in changes:
        if paths := hidden[str(change.path)]:
            yield change._replace(
                before=shown(change.before, paths, None), after=shown(change.after, paths, change.before)
            )
        else:
            yield change


def write(project: Project, changes: Sequence[FileChange]) -> None:
    for change in changes:
        if change.after is None:
            change.path.unlink()
        elif change.before is None:
            scaffold.create_schemas(project.config.root)
            if not scaffold.create(change.path, change.after):
                raise CronctlError(f"{short_path(change.path)} already exists")
        else:
            rewrite.save(change.path, change.after)
