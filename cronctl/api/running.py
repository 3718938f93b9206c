"""`serve` and `run`, for whichever kind of target the project has."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from cronctl.api.workspace import Workspace
from cronctl.jobs.problems import CronctlError
from cronctl.jobs.runs import Run
from cronctl.project.discover import find_job_files
from cronctl.project.yaml_in import MOST_BYTES
from cronctl.system.files import decode
from cronctl.targets.base import RunsJobs
from cronctl.targets.file import FileTarget

if TYPE_CHECKING:
    from cronctl.runtime.services import Services


def services(workspace: Workspace) -> "Services":
    from cronctl.runtime.services import Services

    files = find_job_files(workspace.config.job_folders) if workspace.in_project else []
    texts = (decode(Path(file).read_bytes()[:MOST_BYTES], "replace") for file in files if os.access(file, os.R_OK))
    return Services(workspace.config, workspace.environ, [text for text in texts if "${env:" in text])


def serve(workspace: Workspace, metrics_port: int | None, on_start: Callable[[], object] = lambda: None) -> None:
    from cronctl.runtime.monitor import Monitor

    target = workspace.target
    if isinstance(target, FileTarget):
        from cronctl.runtime import serve as local

        local.serve(target, services(workspace), workspace.clock, Monitor(metrics_port), on_start)
    elif "temporal" in workspace.target_settings:
        from cronctl.temporal.target import TemporalTarget
        from cronctl.temporal.worker import work

        assert isinstance(target, TemporalTarget)
        work(target, services(workspace), workspace.environ, workspace.clock, Monitor(metrics_port), on_start)
    else:
        hint = "to deploy from git, use cronctl sync --watch; to schedule here, set target: {store: .cronctl/jobs.json}"
        raise CronctlError(
            f"the gateway at {target.label} runs its own jobs, and a second scheduler would double them", hint
        )


def run_now(workspace: Workspace, wanted: str, *, only_if_due: bool) -> Run | None:
    """None when it was only to run if due, and is not."""
    target = workspace.target
    job = workspace.find_live(wanted, workspace.read())
    if job.nonsense:
        raise CronctlError(f"{job.label} cannot run: {job.nonsense}")
    if isinstance(target, RunsJobs):
        answer = target.run_now(job, only_if_due=only_if_due)
    else:
        from cronctl.runtime.serve import run_now as locally

        assert isinstance(target, FileTarget)
        answer = locally(target, job, lambda: services(workspace), workspace.clock, only_if_due=only_if_due)
    if "run" in answer:
        return dict(workspace.redact.deep(answer["run"]))
    if answer.get("expected"):
        return None
    raise CronctlError(f"{job.label} was not run: {answer['reason']}")
