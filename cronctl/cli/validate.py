import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from cronctl.api.checks import validate
from cronctl.cli import output
from cronctl.cli.options import Env, Folder
from cronctl.cli.progress import Meter
from cronctl.jobs.problems import plural
from cronctl.render import problems
from cronctl.render.terminal import to_json
from cronctl.system.clock import now_ms


def validate_command(
    paths: Annotated[
        list[str] | None, Argument(help="Files or folders. Default: the whole project.", show_default=False)
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Fail on warnings too.")] = False,
    form: Annotated[Literal["text", "json", "github"], Option("--format", help="How to print the result.")] = "text",
    folder: Folder = ".",
    env: Env = None,
) -> int:
    """Check job files: schema, meaning, lint and policy. Needs no target."""
    with Meter("Checking"):
        found, jobs = validate(Path(folder), [Path(path) for path in paths or ()], env, os.environ, now_ms())
    errors = sum(problem.severity == "error" for problem in found)
    failed = bool(errors or (strict and found))
    if form == "json":
        print(to_json({"ok": not failed, "jobs": jobs, "problems": problems.as_json(found)}))
        return failed
    repository = os.environ.get("GITHUB_WORKSPACE")
    output.lines(
        problems.as_annotations(found, repository) if form == "github" else problems.as_text(found, output.paint())
    )
    counts = [plural(count, noun) for count, noun in ((errors, "error"), (len(found) - errors, "warning")) if count]
    print(
        f"{', '.join(counts)}."
        if errors
        else f"{plural(jobs, 'job')} valid{''.join(f', {count}' for count in counts)}."
    )
    return failed
