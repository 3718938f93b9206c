"""A whole project: every job file resolved, and every problem found in one pass."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from cronctl.jobs.job import Job, find_one
from cronctl.jobs.problems import Fault, InvalidFiles, Problem
from cronctl.jobs.schema import job_schema
from cronctl.jobs.secrets import private_names
from cronctl.project import lint
from cronctl.project.config import Config
from cronctl.project.defaults import Defaults
from cronctl.project.discover import find_job_files
from cronctl.project.document import Document
from cronctl.project.resolve import JobFile, resolve
from cronctl.system.files import short_path


class Project(NamedTuple):
    config: Config
    files: list[JobFile]
    """The valid ones."""
    errors: list[Problem]
    defaults: Defaults

    @property
    def jobs(self) -> list[Job]:
        return [file.job for file in self.files]

    def checked(self) -> "Project":
        if self.errors:
            raise InvalidFiles(self.errors)
        return self

    def variables(self, environ: Mapping[str, str]) -> dict[str, str]:
        """The private variables that the project names, and their values; empty where unset."""
        names = private_names([self.config.settings, *(text for job in self.jobs for text in job.templates.values())])
        return {name: environ.get(name, "").strip() for name in sorted(names)}

    def find(self, wanted: str) -> JobFile:
        return find_one(wanted, self.files, lambda file: file.names, "in this project")

    def warnings(self, now: int, files: Iterable[JobFile] | None = None) -> list[Problem]:
        clones = lint.clones(self.jobs)
        return in_order(
            self.defaults.locate(fault, file.document)
            for file in (self.files if files is None else files)
            for fault in (*lint.file_warnings(file, now), *clones.get(file.job.id, ()))
            if fault.code not in file.silenced
        )


def in_order(problems: Iterable[Problem]) -> list[Problem]:
    """A fault in a default is met once for each job that inherits it, and reported once."""
    return sorted(set(problems))


def load_project(config: Config, paths: list[str] | None = None, texts: Mapping[str, str] = {}) -> Project:
    """`texts` holds files as they would be after an edit."""
    defaults = Defaults(config)
    schema = job_schema()
    rules = config.settings.get("policy")
    files: dict[str, JobFile] = {}
    errors: list[Problem] = []
    for path in sorted({*find_job_files(config.job_folders), *texts}) if paths is None else paths:
        document = Document(path, schema, texts.get(path))
        errors += document.problems
        faults: list[Fault] = []
        if not document.problems and (file := resolve(document, config, defaults, faults)):
            faults += [fault for fault in lint.errors(file.job.definition) if fault.code not in file.silenced]
            if rules:
                from cronctl.project.policy import check_job

                faults += check_job(file.job.definition, rules)
            if (first := files.setdefault(file.job.id, file)) is not file:
                message = f"duplicate id {file.job.id!r}: {short_path(first.job.file)} has it too"
                faults.append(Fault(("id",), "duplicate-id", message, "rename one file, or give it another id"))
        errors += [defaults.locate(fault, document) for fault in faults]
    return Project(config, list(files.values()), in_order(errors + defaults.problems), defaults)
