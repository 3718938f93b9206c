import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cronctl.api import starting
from cronctl.api.workspace import Workspace, bare_config
from cronctl.cli import options, output
from cronctl.cli.options import Env, Folder, Format, GatewayUrl, Store
from cronctl.jobs.problems import CronctlError, plural
from cronctl.project.config import FILE_NAME, load_config
from cronctl.render.terminal import plain, some, to_json
from cronctl.system.files import short_path

ProjectName = Annotated[
    str | None, Option("--project", metavar="NAME", help="The new project's name. Default: the folder's.")
]


def init_command(
    github: Annotated[
        bool, Option("--github", help="Also write GitHub workflows: plan, apply and drift check.")
    ] = False,
    project: ProjectName = None,
    folder: Folder = ".",
    store: Store = None,
    gateway: GatewayUrl = None,
) -> int:
    """Start a project here, for this machine's OpenClaw or else an embedded store."""
    config, written = bare_config(Path(folder)), []
    if not (config.root / FILE_NAME).exists():
        with options.working(
            "Looking at the target", Workspace(config, store=store, gateway=gateway, say=output.warn)
        ) as workspace:
            written = starting.init(workspace, project)
            steps = (
                "cronctl import brings in the jobs that are live; "
                if "store" not in workspace.overrides or store
                else ""
            )
    elif github:
        steps = ""
    else:
        raise CronctlError(
            f"{short_path(config.root / FILE_NAME)} already exists", "for the workflows alone, add --github"
        )
    workspace = Workspace(load_config(config.root, None, os.environ))
    if github:
        from cronctl.project.workflows import write_workflows

        files, todo = write_workflows(workspace.project)
        written += files
        for step in todo:
            output.note(step)
    output.lines(f"wrote {plain(short_path(path))}" for path in written)
    print(f"Next: {steps}cronctl plan shows what applying would do.")
    return 0


def import_command(
    jobs: Annotated[list[str] | None, Argument(help="Live ids or names. Default: all.", show_default=False)] = None,
    project: ProjectName = None,
    form: Format = "text",
    folder: Folder = ".",
    env: Env = None,
    store: Store = None,
    gateway: GatewayUrl = None,
) -> int:
    """Write a file for each live job that has none. Changes nothing live, and overwrites nothing."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    with options.working("Importing", options.workspace(folder, env, store, gateway, optional=True)) as workspace:
        imported, written = starting.import_jobs(workspace, jobs or (), project)
    for warning in imported.warnings:
        output.warn(warning)
    if imported.variables:
        output.variables_to_set(imported.variables)
    if form == "json":
        done = [
            {"name": draft.live.name, "liveId": draft.live.id, "file": short_path(draft.path)}
            for draft in imported.drafts
        ]
        skipped = [{"name": job.name, "liveId": job.id, "reason": reason} for job, reason in imported.skipped]
        print(
            to_json(
                {"imported": done, "skipped": skipped, "warnings": imported.warnings, "variables": imported.variables}
            )
        )
        return 0
    output.lines(f"wrote {plain(short_path(path))}" for path in [*written, *(draft.path for draft in imported.drafts)])
    for reason in dict.fromkeys(reason for _, reason in imported.skipped):
        print(f"skipped {some([job.label for job, why in imported.skipped if why == reason])}: {plain(reason)}")
    print(
        f"Imported {plural(len(imported.drafts), 'job')}."
        + " Next: cronctl apply, which only marks them as this project's." * bool(imported.drafts)
    )
    return 0
