"""Between a job object as OpenClaw holds it and a definition."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from cronctl.jobs import meaning
from cronctl.jobs.job import LiveJob
from cronctl.jobs.mark import Mark, find_mark, remarked
from cronctl.jobs.normal import BLANKS, Definition, digest, normalize, one_shot_time, pick, spelled_out
from cronctl.jobs.problems import Fault, KeyPath, dotted
from cronctl.jobs.schema import job_schema
from cronctl.jobs.tree import Json, get, merge, put, without
from cronctl.openclaw.legacy import modernize

_OWN_JOBS = (
    "heartbeat:",
    "heartbeat-task:",
    "skill-collection-review:",
    "memory-core:",
    "openclaw-backup-scheduled",
    "claw:",
)
_RUNTIME_FORMAT = 1


def is_openclaws_own(raw: Json) -> bool:
    return str(raw.get("declarationKey")).startswith(_OWN_JOBS) or get(raw, ("payload", "kind")) == "heartbeat"


def read_jobs(raws: Iterable[Any], states: Mapping[str, Any] | None = None) -> list[LiveJob]:
    """`states` is the content of a `jobs-state.json`, which outranks state kept inline."""
    jobs = []
    nameless: Counter[str] = Counter()
    for raw in raws:
        if not isinstance(raw, dict) or is_openclaws_own(raw):
            continue
        job_id = str(raw.get("id") or raw.get("jobId") or "").strip()
        if not job_id:
            import uuid

            nameless[name := str(raw.get("name"))] += 1
            job_id = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{name!a} {nameless[name]}"))
        jobs.append(read_job(raw, job_id, get(states, (job_id, "state"))))
    counts = Counter(job.id for job in jobs)
    repeated = "another job has the same id"
    return [
        job._replace(definition={}, nonsense=repeated, repeated=True) if counts[job.id] > 1 else job for job in jobs
    ]


def read_job(raw: Json, job_id: str, state: Any = None) -> LiveJob:
    name = (raw["name"].strip(BLANKS) if isinstance(raw.get("name"), str) else "") or job_id
    state = next((found for found in (state, raw.get("state")) if isinstance(found, dict)), {})
    mark = find_mark(raw["description"]) if isinstance(raw.get("description"), str) else None
    ignored: list[KeyPath] = []
    definition, nonsense = (
        _definition(raw, name, ignored) if job_id.isprintable() else ({}, "its id is not printable text")
    )
    job = LiveJob(job_id, name, raw, state, mark, definition, nonsense, tuple(ignored))
    # Once git has disabled it too, the mark says so, and it is simply disabled.
    if definition and not definition["enabled"] and _gave_up(job) and not (mark and mark.hash == digest(definition)):
        return job._replace(definition={**definition, "enabled": True}, stopped=True)
    return job


def _gave_up(job: LiveJob) -> bool:
    at = one_shot_time(job.definition)
    fired = at is not None and (job.number("lastRunAtMs") or 0) >= at
    return fired or bool(job.state.get("autoDisabled")) or (job.number("scheduleErrorCount") or 0) >= 3


def _definition(raw: Json, name: str, ignored: list[KeyPath]) -> tuple[Definition, str]:
    schema = job_schema()
    fields = modernize(raw)
    for section in ("schedule", "payload"):
        if not isinstance(fields.get(section), dict):
            return {}, f"its {section} is {'missing' if fields.get(section) is None else 'not an object'}"
        if not (kind := fields[section]["kind"]) or kind not in schema.fields[section].fields["kind"].schema["enum"]:
            return {}, f"its {section} has no kind that OpenClaw knows ({kind or 'none is given'})"
    fields.pop("id", None)
    if fields.pop("runtime", None) is not None:
        ignored.append(("runtime",))
    if "cronctl" in fields:
        fields["runtime"] = get(fields, ("cronctl", "runtime"))
    job = pick(fields, schema, ignored)
    job["name"] = name
    job.setdefault("deleteAfterRun", False)
    if job["schedule"]["kind"] == "at":
        if "tz" in job["schedule"]:
            ignored.append(("schedule", "tz"))
        job["schedule"]["tz"] = "UTC"
    faults: list[Fault] = []
    normalize(job, faults)
    if not faults:
        faults = list(meaning.check(job)) or _schema_faults(job)
    return ({}, str(faults[0])) if faults else (job, "")


def _schema_faults(job: Json) -> list[Fault]:
    try:
        if job_schema().validator.is_valid(job):
            return []
        path = tuple(map(str, next(job_schema().validator.iter_errors(job)).instance_path))
    except ValueError:
        return [Fault((), "bad-value", "its text holds half of a surrogate pair")]
    return [Fault((), "bad-value", f"{dotted(path)} has a value that OpenClaw does not allow")]


def marked(definition: Definition, mark: Mark) -> Json:
    """The writable fields of a managed job."""
    return {**spelled_out(definition), "description": remarked(definition, mark)}


def rewritten(raw: Json, definition: Definition, mark: Mark) -> Json:
    """A stored job with a new definition: its read-only and unknown keys stay, and its old spellings go."""
    schema = job_schema()
    old = without(modernize(raw), "id", "jobId", "cronctl")
    kept = {key: value for key, value in old.items() if key in schema.fields and schema.fields[key].read_only}
    job = marked(definition, mark)
    for path, value in _unknown(old, ()):
        if len(path) == 1 or isinstance(get(job, path[:-1]), dict):
            kept = put(kept, path, value)
    if "runtime" in definition:
        job["cronctl"] = {"formatVersion": _RUNTIME_FORMAT, "runtime": definition["runtime"]}
    order = [*raw, *schema.fields]
    merged = merge(job, kept)
    return {key: merged[key] for key in order if key in merged}


def _unknown(fields: Json, path: KeyPath) -> Iterable[tuple[KeyPath, Any]]:
    for key, value in fields.items():
        field = job_schema().at((*path, key))
        if field is None or field.file_only or (*path, key) == ("runtime",):
            yield (*path, key), value
        elif field.fields and isinstance(value, dict):
            yield from _unknown(value, (*path, key))
