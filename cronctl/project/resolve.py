"""From a job file's fields to its definition."""

import os
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from cronctl.jobs import meaning
from cronctl.jobs.job import Job
from cronctl.jobs.normal import Definition, kind_of, normalize, pick
from cronctl.jobs.problems import Fault, KeyPath, dotted
from cronctl.jobs.schema import job_schema
from cronctl.jobs.tree import Json, get, leaves
from cronctl.project.config import Config
from cronctl.project.defaults import Defaults
from cronctl.project.document import Document, read_text
from cronctl.project.yaml_in import YamlError
from cronctl.schedule.durations import parse_duration
from cronctl.schedule.errors import ScheduleError
from cronctl.system.files import from_os, to_os


class JobFile(NamedTuple):
    job: Job
    document: Document
    silenced: tuple[str, ...]
    prompt_file: Path | None

    @property
    def names(self) -> tuple[str, ...]:
        return self.job.id, stem_of(self.job.file), self.job.definition["name"]


def stem_of(path: str) -> str:
    # macOS and Linux spell an accented file name with different code points; the id must not depend on which.
    stem = os.path.basename(path).rpartition(".")[0]
    return stem if stem.isascii() else unicodedata.normalize("NFC", from_os(stem))


def resolve(document: Document, config: Config, defaults: Defaults, faults: list[Fault]) -> JobFile | None:
    """`document` has passed the schema. What else is wrong with it goes to `faults`."""
    own = dict(document.data)
    job_id = (own.pop("id", None) or "").strip() or stem_of(document.path)
    if not job_id.isprintable():
        faults.append(Fault(("id",), "bad-value", "the id is not printable text", "set id, or rename the file"))
    for section in ("schedule", "payload"):
        own[section] = {**own[section], "kind": kind_of(section, own[section])}
        if own[section]["kind"] is None:
            faults.append(Fault((section,), "missing-field", f"{section} is empty", "give its main field a value"))
    if faults:
        return None
    _spell_interval(own["schedule"], faults)
    prompt_file = _read_prompt(own["payload"], document.path, config.root, faults)
    if faults:
        return None
    fields = defaults.under(own, os.path.dirname(document.path))
    silenced = tuple(get(fields, ("lint", "ignore")) or ()) if "lint" in fields else ()
    fields.pop("lint", None)
    definition = _definition(fields, job_id, faults)
    if definition["sessionTarget"] == "main" and own.get("delivery") and "delivery" not in definition:
        faults += _main_delivery(own["delivery"])
    if faults:
        return None
    if config.settings.get("paused"):
        definition["enabled"] = False
    return JobFile(
        Job(job_id, definition, document.path, _templates(definition, fields, defaults)),
        document,
        silenced,
        prompt_file,
    )


def _definition(fields: Json, job_id: str, faults: list[Fault]) -> Definition:
    unsuited: list[KeyPath] = []
    job = pick(fields, job_schema(), unsuited)
    for path in unsuited:
        kind = job[path[0]]["kind"]
        message = f"{dotted(path)} does not belong in a {path[0]} of kind {kind}"
        faults.append(Fault(path, "wrong-kind", message, "remove it, or the field that it conflicts with", at_key=True))
    job.setdefault("name", job_id)
    job.setdefault("deleteAfterRun", True)
    if job["payload"]["kind"] != "agentTurn":
        job.setdefault("delivery", {"mode": "none"})
    normalize(job, faults)
    if not unsuited:
        faults += meaning.check(job)
    return job


def _main_delivery(delivery: Json) -> Iterator[Fault]:
    if delivery.get("mode") != "none":
        hint = "remove delivery, or use payload.message in an isolated session"
        yield Fault(("delivery",), "wrong-delivery", "a main-session job can deliver only to a webhook", hint)


def _spell_interval(schedule: Json, faults: list[Fault]) -> None:
    if (every := schedule.pop("every", None)) is None:
        return
    if schedule.get("everyMs") is not None or schedule["kind"] != "every":
        message = "every conflicts with another field of the schedule"
        faults.append(Fault(("schedule", "every"), "wrong-kind", message, "keep one of them", at_key=True))
    try:
        schedule["everyMs"] = parse_duration(every)
    except ScheduleError as error:
        faults.append(Fault(("schedule", "every"), "bad-duration", str(error), error.hint))


@lru_cache(maxsize=1)
def _real_folder(root: Path) -> str:
    return os.path.join(os.path.realpath(root), "")


def _read_prompt(payload: Json, job_file: str, root: Path, faults: list[Fault]) -> Path | None:
    if (name := payload.pop("messageFile", None)) is None:
        return None
    path = ("payload", "messageFile")
    file = os.path.realpath(os.path.join(os.path.dirname(job_file), to_os(name.replace("\0", ""))))
    top = _real_folder(root)
    if payload.get("message") is not None or payload["kind"] != "agentTurn":
        faults.append(
            Fault(path, "wrong-kind", "messageFile conflicts with another field", "keep one of them", at_key=True)
        )
    elif not file.startswith(top) or ".git" in file[len(top) :].lower().split(
        os.sep
    ):  # .git holds a CI job's credentials
        faults.append(Fault(path, "bad-path", f"{name} is outside the project", "move the prompt into the project"))
    elif not os.path.isfile(file):
        faults.append(Fault(path, "bad-path", f"there is no file {name}", "the path starts at the job file's folder"))
    else:
        try:
            payload["message"] = read_text(file).replace("\r\n", "\n").replace("\r", "\n")
        except YamlError as error:
            faults.append(Fault(path, error.code, f"{name}: {error}", error.hint))
    return Path(file)


def _templates(definition: Definition, fields: Json, defaults: Defaults) -> dict[KeyPath, str]:
    found = {
        path: text for path, text in defaults.templates.items() if get(fields, path) == text and get(definition, path)
    }
    for path, route in meaning.routes(definition):
        if "${env:" in route.get("to", ""):
            found[(*path, "to")] = route["to"]
    if "env" in definition["payload"]:
        found |= {
            path: text for path, text in leaves(definition["payload"]["env"], ("payload", "env")) if "${env:" in text
        }
    return found
