"""Results go to standard output; everything else to standard error."""

import os
import sys
from collections.abc import Iterable
from typing import TextIO

from cronctl.jobs.problems import Problem
from cronctl.render.terminal import Paint, plain

CHANGES = 2
"""The exit code of `plan --detailed-exitcode` when there is something to do, and of nothing else."""


def paint(stream: TextIO | None = None) -> Paint:
    return Paint(
        (stream or sys.stdout).isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )


def lines(texts: Iterable[str], stream: TextIO | None = None) -> None:
    (stream or sys.stdout).write("".join(f"{text}\n" for text in texts))


def _tell(label: str, colour: str, text: str) -> None:
    sys.stdout.flush()
    lines((f"{paint(sys.stderr)(label, colour)}: {plain(line)}" for line in text.split("\n")), sys.stderr)


def note(text: str) -> None:
    _tell("note", "cyan", plain(text))


def warn(text: str) -> None:
    _tell("warning", "yellow", plain(text))


def error(text: str, hint: str = "") -> None:
    _tell("error", "red", text)
    if hint:
        _tell("hint", "cyan", hint)


def variables_to_set(names: Iterable[str]) -> None:
    note(f"secrets were written as ${{env:…}}; before you plan, set these to their live values: {', '.join(names)}")


def problems(found: Iterable[Problem]) -> None:
    from cronctl.render.problems import as_text

    sys.stdout.flush()
    lines(as_text(found, paint(sys.stderr)), sys.stderr)
