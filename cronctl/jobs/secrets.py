"""`${env:NAME}` references, and keeping their values out of everything that is shown or logged."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

from cronctl.jobs.meaning import routes
from cronctl.jobs.problems import CronctlError, KeyPath
from cronctl.jobs.tree import Json

MASK = "(hidden)"
_REFERENCE = re.compile(r"\$(\$?)\{env:([A-Za-z_][A-Za-z0-9_]*)\}")
_ORDINARY = frozenset(("HOME", "PATH", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "TMPDIR", "PWD"))
_SHORTEST = 6  # masking every `1` or `true` in a log would hide the log, not a secret


class UnsetVariables(CronctlError):
    def __init__(self, names: Iterable[str]) -> None:
        self.names = sorted(set(names))
        super().__init__(f"unset or empty in the environment: {', '.join(self.names)}", "export a value for each")


def references(value: Any) -> Iterator[str]:
    """The variables named anywhere in a value."""
    if isinstance(value, str):
        yield from (name for escaped, name in _REFERENCE.findall(value) if not escaped)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from references(item)


def private_names(value: Any) -> set[str]:
    return {name for name in references(value) if name not in _ORDINARY and not name.startswith(("XDG_", "LC_"))}


def require(value: Any, environ: Mapping[str, str]) -> None:
    if missing := [name for name in references(value) if not environ.get(name, "").strip()]:
        raise UnsetVariables(missing)


def expand(value: Any, environ: Mapping[str, str]) -> Any:
    """Fill in every reference. `$${env:NAME}` stands for that text itself."""
    require(value, environ)
    if isinstance(value, dict):
        return {key: expand(item, environ) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item, environ) for item in value]
    if isinstance(value, str):
        return _REFERENCE.sub(lambda found: found[0][1:] if found[1] else environ[found[2]], value)
    return value


def escape(text: str) -> str:
    return re.sub(r"(\$\{env:[A-Za-z_][A-Za-z0-9_]*\})", r"$\1", text)


def only_references(text: str) -> str:
    """The text if it is nothing but references, which are safe to show; else the mask."""
    return text if text and not _REFERENCE.sub(lambda found: found[1], text) else MASK


def secret_fields(definition: Json) -> dict[KeyPath, str]:
    """The values that are never shown: a command's environment, and webhook URLs."""
    found: dict[KeyPath, str] = {
        ("payload", "env", name): value for name, value in definition.get("payload", {}).get("env", {}).items()
    }
    webhooks = {
        (*path, "to"): route["to"]
        for path, route in routes(definition)
        if "to" in route and (route.get("mode") == "webhook" or "://" in route["to"])
    }
    return {**found, **webhooks}


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets = {
            text for secret in secrets for line in secret.splitlines() if len(text := line.strip()) >= _SHORTEST
        }
        self._secrets |= {quote(secret, safe="", errors="replace") for secret in self._secrets}
        self._longest_first = sorted(self._secrets, key=len, reverse=True)

    def also(self, secrets: Iterable[str]) -> "Redactor":
        return Redactor([*self._secrets, *more]) if (more := list(secrets)) else self

    def for_job(self, definition: Json) -> "Redactor":
        return self.also(secret_fields(definition).values())

    def __call__(self, text: str) -> str:
        for secret in self._longest_first:
            text = text.replace(secret, MASK)
        return text

    def deep(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.deep(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.deep(item) for item in value]
        return self(value) if isinstance(value, str) else value
