"""Building the Typer application, and the one place where a failure becomes a message and an exit code."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from inspect import signature
from typing import Annotated

import typer

from cronctl import __version__
from cronctl.cli import output
from cronctl.jobs.problems import CronctlError, InvalidFiles
from cronctl.schedule.errors import ScheduleError


def _show_version(asked: bool) -> None:
    if asked:
        print(f"cronctl {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Keep an AI agent's scheduled jobs in git: validate, plan, apply, and run them."""


def _function(commands: Mapping[str, tuple[str, str]], name: str) -> Callable[..., int]:
    function: Callable[..., int] = getattr(import_module(f"cronctl.cli.{commands[name][0]}"), f"{name}_command")
    return function


def _needs_nothing(function: Callable[..., int]) -> bool:
    """Then with no arguments there is nothing to parse, and Typer need not load pydantic, which is slow."""
    return all(p.default is not p.empty and p.kind != p.KEYWORD_ONLY for p in signature(function).parameters.values())


def build(commands: Mapping[str, tuple[str, str]], asked: str | None = None) -> typer.Typer:
    alone = asked in commands
    app = typer.Typer(
        add_completion=not alone,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    if not alone:
        app.callback()(_root)
    for name, (_, panel) in commands.items():
        if name == asked or not alone:
            app.command(name, rich_help_panel=panel)(_function(commands, name))
    return app


def invoke(arguments: list[str], commands: Mapping[str, tuple[str, str]]) -> int:
    asked = arguments[0] if arguments and arguments[0] in commands else None
    name = f"cronctl {asked}" if asked else "cronctl"
    try:
        if asked and len(arguments) == 1 and _needs_nothing(function := _function(commands, asked)):
            return int(function())
        command = typer.main.get_command(build(commands, asked))
        code = command.main(arguments[1:] if asked else arguments or ["--help"], name, standalone_mode=False)
        return code if code == output.CHANGES else int(bool(code))
    except InvalidFiles as error:
        output.problems(error.problems)
    except (CronctlError, ScheduleError) as error:
        output.error(str(error), error.hint)
    except typer.TyperException as error:
        output.error(error.format_message(), f"see {name} --help")
    except (typer.Abort, KeyboardInterrupt):
        print(file=sys.stderr)
    except BrokenPipeError:
        raise
    except OSError as error:
        output.error(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}")
    return 1
