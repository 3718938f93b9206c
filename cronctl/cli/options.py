"""Options that several commands share, and the workspace that they describe."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from cronctl.api.workspace import Workspace, find_config
from cronctl.cli import output
from cronctl.cli.progress import Meter


def job_ids(incomplete: str) -> list[str]:
    from cronctl.jobs.problems import CronctlError

    try:
        jobs = Workspace(find_config(Path(), None, os.environ)).project.jobs
    except CronctlError:
        return []
    return [job.id for job in jobs if job.id.startswith(incomplete)]


Folder = Annotated[
    str, Option("-C", "--directory", metavar="DIR", help="Look for the project from here.", show_default=False)
]
Env = Annotated[str | None, Option("--env", metavar="NAME", help="An environment from cronctl.yaml.")]
Store = Annotated[str | None, Option("--store", metavar="PATH", help="Use this jobs.json as the target.")]
GatewayUrl = Annotated[str | None, Option("--gateway", metavar="URL", help="Use this gateway as the target.")]
Format = Annotated[Literal["text", "json"], Option("--format", help="How to print the result.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask. Drifted jobs are left as they are.")]
OverwriteDrift = Annotated[bool, Option("--overwrite-drift", help="Overwrite jobs that were edited live.")]
AllowMassDelete = Annotated[
    bool, Option("--allow-mass-delete", help="Allow deleting all or many of the project's jobs.")
]


def workspace(
    folder: str, env: str | None, store: str | None = None, gateway: str | None = None, *, optional: bool = False
) -> Workspace:
    """`optional` is for commands that can work on a target with no project."""
    config = find_config(Path(folder), env, os.environ, optional=optional)
    return Workspace(config, store=store, gateway=gateway, say=output.warn)


@contextmanager
def working(doing: str, on: Workspace) -> Iterator[Workspace]:
    with on, Meter(doing):
        yield on
