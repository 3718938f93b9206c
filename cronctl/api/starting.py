"""`init` and `import`: the first files of a project."""

import os
from collections.abc import Sequence
from pathlib import Path

from cronctl.api.workspace import Workspace
from cronctl.jobs.job import LiveJob
from cronctl.jobs.problems import CronctlError
from cronctl.jobs.tree import Json
from cronctl.openclaw.install import Installation
from cronctl.project import scaffold
from cronctl.project.config import FILE_NAME, load_config
from cronctl.project.discover import find_job_files
from cronctl.reconcile.importing import Imported, draft_files
from cronctl.schedule.zones import zone
from cronctl.system.files import from_os

_EMBEDDED = ".cronctl/jobs.json"
_COMMAND_JOB = {
    "name": "Hello",
    "description": "A first job. Change it, or delete this file.",
    "schedule": {"expr": "0 9 * * *"},
    "payload": {"argv": ["echo", "Hello from cronctl"]},
}
_AGENT_JOB = {
    "name": "Hello",
    "description": "A first job. It costs nothing until you enable it.",
    "enabled": False,
    "schedule": {"expr": "0 9 * * *"},
    "payload": {"text": "Say good morning."},
}


def _free_name(root: Path, live: Sequence[LiveJob]) -> str:
    """Taking a name that is already marked would make its jobs ours, and so delete them."""
    return scaffold.unused(
        scaffold.slug(from_os(root.name), "home"), {job.mark.project.lower() for job in live if job.mark}
    )


def _written_target(workspace: Workspace) -> Json:
    if "store" not in workspace.overrides:
        return {"target": workspace.overrides} if workspace.overrides else {}
    path, root = Path(workspace.overrides["store"]), workspace.config.root
    if path.is_relative_to(root):
        return {"target": {"store": str(path.relative_to(root))}}
    return {
        "target": {"store": f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)}
    }


def _write_config(root: Path, settings: Json) -> list[Path]:
    scaffold.create(root / FILE_NAME, scaffold.config_text(root, settings))
    return [root / FILE_NAME, *scaffold.create_schemas(root)]


def init(workspace: Workspace, name: str | None) -> list[Path]:
    """`workspace` has no project yet. Returns the files written."""
    root, here = workspace.config.root, Installation.default(workspace.environ)
    embedded = not workspace.overrides and not (here.config_path.exists() or here.store.exists() or here.uses_sqlite())
    if embedded:
        workspace.overrides["store"] = from_os(str(root / _EMBEDDED))
    if name is None:
        try:
            name = _free_name(root, workspace.read())
        except CronctlError as error:
            name = f"{_free_name(root, [])}-{os.urandom(2).hex()}"
            workspace.say(f"{error}; so the project is named {name}, which cannot be in use there")
    host_zone = getattr(zone(None), "key", None) or "UTC"
    written = _write_config(
        root, {"project": name, "timezone": "UTC" if host_zone == "local" else host_zone, **_written_target(workspace)}
    )
    if not find_job_files([root / "jobs"]):
        first = root / "jobs" / "hello.yaml"
        scaffold.create(first, scaffold.job_text(root, first, _COMMAND_JOB if embedded else _AGENT_JOB))
        written.append(first)
    return written


def import_jobs(workspace: Workspace, wanted: Sequence[str], name: str | None) -> tuple[Imported, list[Path]]:
    """Returns also the files, other than jobs, that were written."""
    root, written = workspace.config.root, []
    live = workspace.read()
    if "store" in workspace.overrides and not os.path.exists(workspace.overrides["store"]):
        raise CronctlError(f"there is no store at {workspace.target.label}", "check the path")
    chosen = list({id(job): job for job in (workspace.find_live(each, live) for each in wanted)}.values()) or live
    keeps_runtime = workspace.target.keeps_runtime
    if not workspace.in_project:
        written = _write_config(root, {"project": name or _free_name(root, live), **_written_target(workspace)})
        workspace = workspace.on(load_config(root, None, workspace.environ))
    elif name not in (None, workspace.config.name):
        raise CronctlError(f"this project is already named {workspace.config.name}", "leave out --project")
    imported = draft_files(
        workspace.project.checked(), live, chosen, workspace.clock(), workspace.environ, keeps_runtime=keeps_runtime
    )
    for draft in imported.drafts:
        if not scaffold.create(draft.path, draft.text):
            raise CronctlError(f"{draft.path} appeared during the import", "import again")
    return imported, written + (scaffold.create_schemas(root) if imported.drafts else [])
