"""Problems in files: for people, for programs, and as GitHub annotations."""

import os
from collections.abc import Iterable, Iterator

from cronctl.jobs.problems import Problem
from cronctl.jobs.tree import Json
from cronctl.render.terminal import Paint, plain, width_of


def as_text(problems: Iterable[Problem], paint: Paint) -> Iterator[str]:
    for problem in problems:
        severity = paint(problem.severity, "red" if problem.severity == "error" else "yellow")
        place = f"{plain(problem.file)}:{problem.line}:{problem.column}"
        yield f"{place}: {severity}: {plain(problem.message)} {paint(f'[{problem.code}]', 'dim')}"
        if problem.source.strip():
            margin = f"{problem.line:>5} | "
            yield paint(margin, "dim") + plain(problem.source)
            yield " " * (len(margin) + width_of(plain(problem.source[: problem.column - 1]))) + paint(
                f"^ {plain(problem.hint)}", "cyan"
            )
        elif problem.hint:
            yield f"        {paint(plain(problem.hint), 'cyan')}"


def as_json(problems: Iterable[Problem]) -> list[Json]:
    return [{key: value for key, value in problem._asdict().items() if key != "source"} for problem in problems]


def as_annotations(problems: Iterable[Problem], repository: str | None) -> Iterator[str]:
    """GitHub places an annotation by its path from the top of the repository."""
    for problem in problems:
        file = os.path.relpath(os.path.expanduser(problem.file), repository) if repository else problem.file
        where = f"file={_property(file)},line={problem.line},col={problem.column},title={_property(problem.code)}"
        yield f"::{problem.severity} {where}::" + "%0A".join(
            _data(text) for text in (problem.message, problem.hint) if text
        )


def _data(text: str) -> str:
    return plain(text).replace("%", "%25")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
