"""Changing some fields of a YAML file while every other byte stays as it was."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode

from cronctl.jobs.problems import CronctlError, KeyPath
from cronctl.jobs.tree import Json
from cronctl.project import yaml_in
from cronctl.project.document import Document
from cronctl.project.yaml_out import dump
from cronctl.system.files import short_path, write_atomically

_GONE = object()


def rewritten(document: Document, data: Json) -> str:
    text = document.text
    newline = "\r\n" if "\r\n" in text else "\n"
    try:
        for path, value in _edits(document.data, data, ()):
            text = _Edit(text, newline).made(path, value)
        if yaml_in.typed(yaml_in.parse(text), document.schema) == data:
            return text
    except (yaml.YAMLError, yaml_in.YamlError):
        pass
    cause = f"{short_path(document.path)} cannot be changed safely: an anchor, a merge key or a tab is in the way"
    raise CronctlError(cause, "make this change by hand")


def save(path: Path, text: str) -> None:
    """In the encoding, and with the permissions, that the file already has."""
    old = path.read_bytes()
    write_atomically(path, text.encode(json.detect_encoding(old)), path.stat().st_mode & 0o777)


def _edits(old: Json, new: Json, at: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    """Additions come first, so that no mapping is ever empty on the way."""
    for key, value in new.items():
        if isinstance(value, dict) and value and isinstance(old.get(key), dict):
            yield from _edits(old[key], value, (*at, key))
        elif key not in old or old[key] != value:
            yield (*at, key), value
    yield from (((*at, key), _GONE) for key in old if key not in new)


class _Edit:
    def __init__(self, text: str, newline: str) -> None:
        self._text, self._newline = text, newline

    def made(self, path: KeyPath, value: Any) -> str:
        # Only the Python parser's positions count characters.
        mapping: Any = next(node for node in yaml.compose_all(self._text, yaml.BaseLoader) if node.value)
        for depth, step in enumerate(path):
            index = next((i for i, (key, _) in enumerate(mapping.value) if key.value == step), None)
            if index is None:
                for name in reversed(path[depth + 1 :]):
                    value = {name: value}
                return self._text if value is _GONE else self._added(mapping, step, value)
            if depth == len(path) - 1:
                return self._removed(mapping, index) if value is _GONE else self._replaced(mapping, index, value)
            mapping = mapping.value[index][1]
        return self._text

    def _splice(self, start: int, end: int, new: str = "") -> str:
        return self._text[:start] + new.replace("\n", self._newline) + self._text[end:]

    def _line_end(self, index: int) -> int:
        return next((index + found.start() for found in re.finditer(r"\r?\n", self._text[index:])), len(self._text))

    def _end(self, key: Node, value: Node) -> int:
        """Where a value's own text ends. The parser counts following blank lines and comments into a block."""
        if value.start_mark.index < key.end_mark.index:  # an alias, whose node is the anchor's
            alias = re.compile(r"\*[\w-]+").search(self._text, key.end_mark.index)
            return alias.end() if alias else key.end_mark.index
        if isinstance(value, yaml.CollectionNode) and not value.flow_style:
            return self._end(*value.value[-1]) if isinstance(value, MappingNode) else self._end(key, value.value[-1])
        return len(self._text[: value.end_mark.index].rstrip())

    def _added(self, mapping: MappingNode, key: str, value: Any) -> str:
        if mapping.flow_style:
            at = self._end(*mapping.value[-1]) if mapping.value else mapping.start_mark.index + 1
            return self._splice(at, at, f"{', ' if mapping.value else ''}{_inline({key: value})[1:-1]}")
        at, indent = self._line_end(self._end(*mapping.value[-1])), mapping.value[0][0].start_mark.column
        return self._splice(at, at, "\n" + " " * indent + _block({key: value}, indent))

    def _replaced(self, mapping: MappingNode, index: int, value: Any) -> str:
        key, old = mapping.value[index]
        colon, end = self._text.index(":", key.end_mark.index) + 1, self._end(key, old)
        on_same_line = old.start_mark.line == key.start_mark.line and colon < old.start_mark.index < end
        gap = self._text[colon : old.start_mark.index] if on_same_line else " "
        quoted = (
            isinstance(old, ScalarNode) and old.style in ("'", '"') and isinstance(value, str) and "\n" not in value
        )
        if quoted:
            return self._splice(
                colon,
                end,
                gap + yaml.safe_dump(value, default_style=old.style, allow_unicode=True, width=2**30).rstrip("\n"),
            )
        if mapping.flow_style or getattr(old, "flow_style", False):
            return self._splice(colon, end, gap + _inline(value))
        head, _, body = _block({"k": value}, key.start_mark.column).removeprefix("k:").partition("\n")
        if not body:
            return self._splice(colon, end, gap + head.lstrip())
        line_end = self._line_end(end)  # a comment after the old value moves up beside the key
        return self._splice(colon, line_end, f"{head}{self._text[end:line_end]}\n{body}")

    def _removed(self, mapping: MappingNode, index: int) -> str:
        key, old = mapping.value[index]
        start, end = key.start_mark.index, self._end(key, old)
        if not mapping.flow_style:
            line_end = self._line_end(end)
            return self._splice(start - key.start_mark.column, min(line_end + len(self._newline), len(self._text)))
        if index + 1 < len(mapping.value):
            return self._splice(start, mapping.value[index + 1][0].start_mark.index)
        return self._splice(self._end(*mapping.value[index - 1]) if index else start, end)


def _block(mapping: Json, indent: int) -> str:
    first, *rest = dump(mapping).removesuffix("...\n").rstrip("\n").split("\n")
    return "\n".join([first, *(" " * indent + line if line else line for line in rest)])


def _inline(value: Any) -> str:
    return dump([value], flow=True).strip()[1:-1]
