"""What can be wrong, and where."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

KeyPath = tuple[str, ...]
Severity = Literal["error", "warning"]


class Fault(NamedTuple):
    """Something wrong with a field, before it is traced to a place in a file."""

    path: KeyPath
    code: str
    message: str
    hint: str = ""
    severity: Severity = "error"
    at_key: bool = False

    def __str__(self) -> str:
        return f"{dotted(self.path)}: {self.message}" if self.path else self.message


class Problem(NamedTuple):
    file: str
    line: int
    column: int
    severity: Severity
    code: str
    message: str
    hint: str = ""
    source: str = ""
    """The line's text, where it is safe to show."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.severity}: {self.message}"


class CronctlError(Exception):
    """An expected failure: its cause, and what to do about it."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint


class InvalidFiles(CronctlError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(str(problem) for problem in self.problems if problem.severity == "error"))


def dotted(path: KeyPath) -> str:
    return ".".join(path)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in known}
    near = get_close_matches(word[:100].lower(), by_lower, 1)
    return f"did you mean {by_lower[near[0]]}?" if near else ""
