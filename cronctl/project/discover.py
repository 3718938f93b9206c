"""Finding job files."""

import os
from collections.abc import Iterable
from pathlib import Path

from cronctl.jobs.problems import CronctlError
from cronctl.project.config import FILE_NAME
from cronctl.system.files import short_path

MOST_JOBS = 100_000
DEFAULTS_FILES = ("_defaults.yaml", "_defaults.yml")
_ENDINGS = (".yaml", ".yml")


def is_job_file(name: str) -> bool:
    """Editors leave `.#job.yaml`, `~$job.yaml` and `job.yaml~` beside the real file, and macOS `._job.yaml`."""
    return name.lower().endswith(_ENDINGS) and name[0] not in ".~#" and name != FILE_NAME and name not in DEFAULTS_FILES


def find_job_files(folders: Iterable[Path]) -> list[str]:
    files: list[str] = []
    seen: set[str] = set()
    pending = [str(folder) for folder in folders if folder.exists()]
    while pending:
        folder = pending.pop()
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir():
                    if not entry.name.startswith("."):
                        pending.append(entry.path)
                elif entry.is_symlink() and entry.name[0] != "." and not os.path.exists(entry.path):
                    cause = (
                        f"{short_path(entry.path)} is a link to nothing, so any jobs behind it would count as deleted"
                    )
                    raise CronctlError(cause, "mend or remove the link")
                elif is_job_file(entry.name):
                    files.append(entry.path)
                    if len(files) > MOST_JOBS:
                        cause = f"more than {MOST_JOBS:,} job files under {short_path(folder)}"
                        raise CronctlError(cause, "split them into several projects")
    return sorted(files)
