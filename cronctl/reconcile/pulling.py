"""Live edits, written back into the files that they drifted from."""

import os
from collections.abc import Collection, Mapping
from typing import NamedTuple

from cronctl.jobs import secrets
from cronctl.jobs.job import Job, LiveJob
from cronctl.jobs.normal import Definition, digest
from cronctl.jobs.problems import CronctlError, KeyPath, dotted
from cronctl.jobs.tree import Json, drop, get, put
from cronctl.plan.changes import Plan
from cronctl.plan.fields import FieldChange, differences
from cronctl.plan.planner import has_drifted
from cronctl.project import editing
from cronctl.project.editing import FileChange
from cronctl.project.load import Project
from cronctl.project.resolve import JobFile
from cronctl.project.spelling import as_written, without_secrets

_MESSAGE = ("payload", "message")
_ROUNDS = 4
_OTHER_SPELLING: dict[KeyPath, KeyPath] = {
    ("schedule", "everyMs"): ("schedule", "every"),
    _MESSAGE: ("payload", "messageFile"),
}


class Pulled(NamedTuple):
    changes: list[FileChange]
    left: list[tuple[str, str]]
    """What was not pulled, by job, and why."""
    variables: list[str]
    """Environment variables that the files now need."""


def pull(project: Project, plan: Plan, named: Collection[str], environ: Mapping[str, str]) -> Pulled:
    result = Pulled([], [], [])
    files = {file.job.id: file for file in project.files}
    known = project.variables(environ)
    for job, live in plan.pairs:
        if live is None and job.id in named:
            result.left.append((job.id, "there is no live job to pull from"))
        if live is None or (named and job.id not in named) or not has_drifted(live) or not _edited_fields(job, live):
            continue
        variables = dict(known)
        try:
            _check_one_sided(job, live, named=bool(named))
            changes = _pull_job(project, files[job.id], job, live, variables, result.left)
        except CronctlError as error:
            result.left.append((job.id, str(error)))
            continue
        result.changes.extend(changes)
        result.variables.extend(
            name for name in variables if name not in known and any(name in (c.after or "") for c in changes)
        )
    return result


def _check_one_sided(job: Job, live: LiveJob, *, named: bool) -> None:
    if live.nonsense:
        raise CronctlError(f"the live job is broken: {live.nonsense}")
    if live.mark and live.mark.hash != digest(job.definition):
        raise CronctlError("it changed both in git and live; see cronctl plan, and merge the two by hand")
    if live.mark is None and not named:
        raise CronctlError("it has no mark, so which side changed is unknown; name it to take the live version")


def _edited_fields(job: Job, live: LiveJob) -> list[FieldChange]:
    found = differences(job.definition, live.definition)
    return [field for field in found if field.path != ("schedule", "anchorMs") or field.before is not None]


def _pull_job(
    project: Project, file: JobFile, bound: Job, live: LiveJob, variables: dict[str, str], left: list[tuple[str, str]]
) -> list[FileChange]:
    known = {name: value for name, value in variables.items() if value}
    safe = without_secrets(live, bound.id, variables)
    edited = _edited_fields(bound, live)
    reasons = {path: _why_left(project, file, path, get(safe, path), known) for path, _, _ in edited}
    left += [(bound.id, f"{dotted(path)} {reason}") for path, reason in reasons.items() if reason]
    # A recipient means nothing with another mode or channel, so its whole route stays.
    stuck = {path[:-1] for path, reason in reasons.items() if reason and path[-1] == "to"}
    wanted, changes = file.job.definition, []
    for path, _, value in (field for field in edited if not reasons[field.path] and field.path[:-1] not in stuck):
        if path == _MESSAGE and file.prompt_file and value is not None:
            changes.append(editing.prompt_change(project, file, value))
        else:
            wanted = _dropped(wanted, path) if value is None else put(wanted, path, get(safe, path))
    change = _converged(project, file, wanted)
    return changes + ([change] if change.before != change.after else [])


def _why_left(project: Project, file: JobFile, path: KeyPath, value: object, known: Mapping[str, str]) -> str:
    if path in file.job.templates and value is not None:
        return f"comes from the environment; change {', '.join(secrets.references(file.job.templates[path]))} instead"
    if secrets.Redactor(known.values()).deep(value) != value:
        return "now holds the value of an environment variable, which must not go into git"
    if project.config.overrides(path):
        return f"is set by the environment {project.config.env} in cronctl.yaml"
    return "is decided by paused in cronctl.yaml" if path == ("enabled",) and project.config.setting("paused") else ""


def _dropped(fields: Json, path: KeyPath) -> Json:
    """Without a field, and without the mappings that only held it."""
    fields = drop(fields, path)
    return _dropped(fields, path[:-1]) if len(path) > 1 and get(fields, path[:-1]) == {} else fields


def _converged(project: Project, file: JobFile, wanted: Definition) -> FileChange:
    """Removing a field can uncover a default, which the next round then nulls."""
    fields, resolved = file.document.data, file.job.definition
    for _ in range(_ROUNDS):
        for path, _, value in differences(resolved, wanted):
            fields = _respelled(fields, path, value, wanted)
        inherited = project.defaults.suiting(wanted, os.path.dirname(file.job.file))
        change = editing.field_change(file, fields)
        resolved = editing.check(project, [change]).jobs[0].definition
        if resolved == wanted:
            return change
        for path, _, value in differences(resolved, wanted):
            if value is None and get(inherited, path) is not None:
                fields = put(fields, path[:1] if path[0] not in wanted else path, None)
                resolved = _dropped(resolved, path)
    raise CronctlError("a job file cannot say exactly what the live job does; change it by hand")


def _respelled(fields: Json, path: KeyPath, value: object, wanted: Definition) -> Json:
    if path[-1] == "kind" and len(path) == 2 and get(fields, path) is None:
        return fields
    if value is None:
        return _dropped(_dropped(fields, path), _OTHER_SPELLING.get(path, path))
    if path == ("schedule", "at") and "expr" not in wanted["schedule"]:
        fields = drop(fields, ("schedule", "tz"))
    return put(
        fields, *((path, value) if get(fields, path) is not None and path[-1] != "at" else as_written(path, value))
    )
