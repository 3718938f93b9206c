"""Live jobs to job files that record what OpenClaw does with them, so that adopting them changes nothing."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cronctl.jobs.job import Job, LiveJob
from cronctl.jobs.problems import KeyPath, dotted
from cronctl.jobs.secrets import MASK, references
from cronctl.jobs.tree import Json, get, without
from cronctl.plan.pairing import AmbiguousPairing, pair
from cronctl.plan.planner import make_plan
from cronctl.project import lint
from cronctl.project.editing import taken_stems
from cronctl.project.load import Project, load_project
from cronctl.project.policy import check_job
from cronctl.project.scaffold import job_text, slug, unused
from cronctl.project.spelling import shortest_fields, without_secrets
from cronctl.system.files import to_os


class Draft(NamedTuple):
    live: LiveJob
    path: Path
    text: str


class Imported(NamedTuple):
    drafts: list[Draft]
    """The files to write."""
    skipped: list[tuple[LiveJob, str]]
    """Jobs that need no file from us."""
    warnings: list[str]
    variables: list[str]
    """The environment variables that the new files need."""


def draft_files(
    project: Project,
    live: Sequence[LiveJob],
    chosen: Sequence[LiveJob],
    now: int,
    environ: Mapping[str, str],
    *,
    keeps_runtime: bool,
) -> Imported:
    config = project.config
    has_file = {id(other) for other in pair(project.jobs, live, config.name).paired.values()}
    in_git = {job.id for job in project.jobs}
    folder = config.job_folders[0]
    names = Counter([other.name for other in live if not other.mark] + [job.definition["name"] for job in project.jobs])
    stems = taken_stems(project)
    # A stem is an id, and would pair with any live job that has it.
    taken = stems | {name.lower() for other in live for name in (other.id, other.mark.id if other.mark else "")}
    result = Imported([], [], [], [])
    variables = project.variables(environ)
    for other in sorted(chosen, key=lambda other: other.created if other.mark else 0):
        if other.mark and other.mark.project != config.name:
            result.skipped.append((other, f"belongs to project {other.mark.project}"))
        elif id(other) in has_file or (other.mark and other.mark.id in in_git):
            result.skipped.append((other, "already has a file"))
        elif other.nonsense:
            result.warnings.append(f"{other.name}: not imported, and left as it is: {other.nonsense}")
        else:
            job_id = other.mark.id if other.mark else other.id if names[other.name] > 1 else None
            stem = slug(other.mark.id if other.mark else other.name)
            stem = stem if stem in (other.id, job_id) and stem not in stems else unused(stem, taken)
            stems.add(stem)
            taken.add(stem)
            in_git.add(job_id or stem)
            path = folder / to_os(f"{stem}.yaml")
            fields = _fields(project, other, job_id or stem, variables, keeps_runtime=keeps_runtime)
            fields |= {"id": job_id} if job_id not in (None, stem) else {}
            comments = [f"Left live, and not acted on by OpenClaw: {_ignored(other, key)}" for key in other.ignored]
            result.drafts.append(Draft(other, path, job_text(config.root, path, fields, comments)))
    result = _checked(result, project, live, {**environ, **variables}, now, keeps_runtime=keeps_runtime)
    return result._replace(variables=[name for name in result.variables if not environ.get(name)])


def _fields(project: Project, live: LiveJob, job_id: str, variables: dict[str, str], *, keeps_runtime: bool) -> Json:
    definition = without_secrets(live, job_id, variables)
    inherited = project.defaults.suiting(definition, str(project.config.job_folders[0]))
    fields = shortest_fields(definition, inherited if keeps_runtime else without(inherited, "runtime"))
    if codes := [fault.code for fault in lint.errors(definition)]:
        fields["lint"] = {"ignore": [*(get(inherited, ("lint", "ignore")) or ()), *codes]}
    return fields


def _ignored(live: LiveJob, path: KeyPath) -> str:
    value = json.dumps(get(live.raw, path), ensure_ascii=False)
    private = re.search(r"(?i)token|secret|passw|key\b|\benv\b|://", f"{dotted(path)} {value}") or lint.holds_token(
        value
    )
    return f"{dotted(path)}: {MASK if private else value[:500]}"


def _checked(
    result: Imported,
    project: Project,
    live: Sequence[LiveJob],
    variables: Mapping[str, str],
    now: int,
    *,
    keeps_runtime: bool,
) -> Imported:
    """Load the drafts as any job file is loaded, and keep those that plan as nothing more than an adoption."""
    config = project.config._replace(settings=without(project.config.settings, "paused", "policy"))
    texts = {str(draft.path): draft.text for draft in result.drafts}
    unbound = {str(draft.path) for draft in result.drafts if draft.live.templates}
    jobs = load_project(config, list(texts), texts).jobs
    loaded = {job.file: job if job.file in unbound else job.bound(variables) for job in jobs}
    failed = _not_adopted([*project.jobs, *loaded.values()], live, config.name, now, keeps_runtime=keeps_runtime)
    drafts: list[Draft] = []
    for draft in result.drafts:
        job = loaded.get(str(draft.path))
        if job is None or job.id in failed:
            cause = failed[job.id] if job else "it does not make a valid job file"
            result.warnings.append(f"{draft.live.name}: not imported, and left as it is: {cause}")
            continue
        drafts.append(draft)
        result.variables.extend(
            name for name in references(list(job.templates.values())) if name not in result.variables
        )
        if draft.live.ignored:
            keys = ", ".join(map(dotted, draft.live.ignored))
            result.warnings.append(f"{draft.live.name}: OpenClaw does not act on {keys}; kept live, and as a comment")
        for fault in check_job(job.definition, project.config.settings.get("policy") or {}):
            result.warnings.append(f"{draft.live.name}: {fault.message}; plan fails until that is settled")
        if lint.holds_token(draft.text):
            result.warnings.append(
                f"{draft.live.name}: {draft.path.name} seems to hold a secret; look before you commit"
            )
    if drafts and project.config.setting("paused"):
        result.warnings.append("the project is paused, so the next apply disables the imported jobs")
    return result._replace(drafts=drafts)


def _not_adopted(
    jobs: list[Job], live: Sequence[LiveJob], project: str, now: int, *, keeps_runtime: bool
) -> dict[str, str]:
    try:
        plan = make_plan(jobs, live, project, now, keeps_runtime=keeps_runtime)
    except AmbiguousPairing as error:
        rest = [job for job in jobs if job.id not in error.causes]
        return error.causes | _not_adopted(rest, live, project, now, keeps_runtime=keeps_runtime)
    different = [change.id for change in plan.changes if change.action in ("create", "update")]
    different += [job.id for job, other in plan.past if other is None or other.mark is None]
    return dict.fromkeys(different, "a job file cannot say exactly what it does")
