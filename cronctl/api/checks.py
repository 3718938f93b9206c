"""`validate`: everything that can be known from the files alone."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cronctl.api.workspace import bare_config, find_config
from cronctl.jobs.problems import CronctlError, Fault, InvalidFiles, Problem
from cronctl.project.config import FILE_NAME, Config
from cronctl.project.discover import DEFAULTS_FILES, find_job_files
from cronctl.project.lint import likeness
from cronctl.project.load import in_order, load_project
from cronctl.system.forks import in_shares

_WORTH_A_PROCESS = 200


class Validated(NamedTuple):
    problems: list[Problem]
    jobs: int


def validate(folder: Path, paths: Sequence[Path], env: str | None, environ: Mapping[str, str], now: int) -> Validated:
    """With paths, each is checked as part of the project that it lies in, or alone if there is none."""
    chosen: dict[Path, tuple[Config, set[str] | None]] = {}
    problems: list[Problem] = []
    for path in [Path(os.path.abspath(folder / path)) for path in paths] or [folder]:
        if not path.exists():
            raise CronctlError(f"there is no file or folder {path}")
        try:
            config = find_config(
                path if path.is_dir() else path.parent, env, environ, optional=bool(paths), lenient=True
            )
        except InvalidFiles as error:
            problems += error.problems
            continue
        if config.document is None:
            config = bare_config(folder if path.is_relative_to(os.path.abspath(folder)) else config.root)
        files = chosen.setdefault(config.root, (config, set()))[1]
        if not paths or (config.document and (path == config.root or path.name in (FILE_NAME, *DEFAULTS_FILES))):
            chosen[config.root] = (config, None)
        elif files is not None:
            files.update(
                find_job_files([path]) if path.is_dir() else [str(path)] if path.name not in DEFAULTS_FILES else []
            )
    jobs = 0
    for config, files in chosen.values():
        found = _check(config, files, now)
        problems += found.problems
        jobs += found.jobs
    return Validated(in_order(problems), jobs)


def _check(config: Config, named: set[str] | None, now: int) -> Validated:
    def share(paths: list[str]) -> tuple[list[Problem], list[tuple[str, str, int]]]:
        project = load_project(config, paths)
        seen = [(job.file, job.id, likeness(job.definition)) for job in project.jobs]
        return project.errors + project.warnings(now), seen

    in_project = find_job_files(config.job_folders) if config.document else []
    shares = in_shares(share, in_project if named is None else sorted(named), _WORTH_A_PROCESS)
    problems = [problem for found, _ in shares for problem in found]
    seen = [job for _, jobs in shares for job in jobs]
    if len(shares) > 1:  # files that could clash are checked again, together
        ids, looks = Counter(job_id for _, job_id, _ in seen), Counter(look for _, _, look in seen)
        problems += share(sorted(path for path, job_id, look in seen if ids[job_id] > 1 or looks[look] > 1))[0]
    if named is None:
        problems += run_cap_problems(config, now) + _missing_folders(config)
    elif config.document:  # an id can clash with a file that was not named
        whole = load_project(config, sorted(named.union(in_project)))
        problems += [problem for problem in whole.errors if problem.code == "duplicate-id"]
    return Validated(problems, len(seen))


def _missing_folders(config: Config) -> list[Problem]:
    """Only a warning, since git keeps no empty folder."""
    if not config.document or "jobs" not in config.settings:
        return []
    missing = config.missing_folders()
    faults = (
        Fault(("jobs",), "no-folder", f"there is no folder {name}", "check the spelling", "warning") for name in missing
    )
    return [config.document.problem(fault) for fault in faults]


def run_cap_problems(config: Config, now: int, texts: Mapping[str, str] = {}) -> list[Problem]:
    if config.setting("policy", "maxRunsPer30Days") is None:
        return []
    from cronctl.plan.forecast import Timed, totals
    from cronctl.project.policy import check_totals
    from cronctl.schedule.slots import slots_of

    enabled = [job.definition for job in load_project(config, None, texts).jobs if job.definition["enabled"]]
    timed = [Timed(definition, slots_of(definition["schedule"], None, now)) for definition in enabled]
    return check_totals(config, totals(timed, now, {}, {}).agent_runs, None)
