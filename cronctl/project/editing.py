"""Adding, changing and removing job files. A set of changes is checked as a whole before any of it is written."""

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from cronctl.jobs.problems import CronctlError, InvalidFiles, did_you_mean, dotted
from cronctl.jobs.schema import job_schema
from cronctl.jobs.tree import Json, get, put
from cronctl.project import rewrite, scaffold
from cronctl.project.document import read_text
from cronctl.project.flags import Settings
from cronctl.project.load import Project, load_project
from cronctl.project.resolve import JobFile, stem_of
from cronctl.project.spelling import as_written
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
    old = read_text(str(file.prompt_file))
    text = message.strip().replace("\r\n", "\n").replace("\n", "\r\n" if "\r\n" in old else "\n")
    return FileChange(file.job.id, file.prompt_file, old, old.replace(old.strip(), text, 1))


def removed(files: Iterable[JobFile]) -> list[FileChange]:
    return [FileChange(file.job.id, Path(file.job.file), file.document.text, None) for file in files]


def check(project: Project, changes: Sequence[FileChange]) -> Project:
    """The changed jobs as they would be."""
    prompts = {file.prompt_file for file in project.files}
    texts = {
        str(change.path): change.after for change in changes if change.after is not None and change.path not in prompts
    }
    changed = load_project(project.config, list(texts), texts)
    if changed.errors:
        raise InvalidFiles(problem._replace(hint=f"{problem.hint} (nothing was changed)") for problem in changed.errors)
    return changed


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
