"""YAML to plain values. Nothing is guessed: text stays as typed until the schema asks for a number or a boolean."""

import re
from typing import Any

from yaml import CBaseLoader, MarkedYAMLError, events
from yaml.reader import ReaderError

from cronctl.jobs.schema import Field

MOST_BYTES = 1_000_000
MOST_DEPTH = 32
MOST_VALUES = 20_000
_VALUE_WEIGHT = 100  # characters that count as one more value, so that aliases cannot multiply a long text
_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = re.compile(r"[+-]?(?:[0-9]{1,18}|[0-9]{1,3}(?:_[0-9]{3}){1,5})(?:\.[0-9]{1,18})?(?:[eE][+-]?[0-9]{1,2})?")
_TAGS = frozenset(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "map", "seq", "timestamp"))
_NO_KEY = object()


class YamlError(Exception):
    def __init__(self, code: str, message: str, hint: str, line: int = 0, column: int = 0) -> None:
        super().__init__(message)
        self.code, self.hint, self.line, self.column = code, hint, line, column


class _Null(str):
    """An unquoted `null`, `~` or nothing."""


def parse(text: str) -> Any:
    """The one document in `text`, or None. libyaml's events are read directly, which is what bounds depth and size."""
    try:
        return _build(CBaseLoader(text))
    except MarkedYAMLError as error:
        from cronctl.project.yaml_errors import explain_syntax

        raise explain_syntax(error, text) from None
    except ReaderError as error:
        before = text.encode()[: error.position].decode(errors="ignore")
        line, column = before.count("\n"), len(before.rpartition("\n")[2])
        hint = 'remove it, or write it as an escape such as "\\e" in double quotes'
        raise YamlError("syntax", "a control character is not allowed here", hint, line, column) from None


def _refuse(event: Any, code: str, message: str, hint: str) -> YamlError:
    return YamlError(code, message, hint, event.start_mark.line, event.start_mark.column)


def _build(parser: Any) -> Any:
    documents: list[Any] = []
    anchors: dict[str, tuple[Any, int, int]] = {}
    stack: list[tuple[Any, Any, str | None, int, int]] = []
    node: Any = documents
    key: Any = _NO_KEY
    size = deepest = 0
    value: Any
    while (event := parser.get_event()) is not None:
        shape = type(event)
        if shape is events.ScalarEvent:
            value = event.value
            if value in _NULLS and not event.style and not event.tag:
                value = _Null(value)
            weight = 1 + len(value) // _VALUE_WEIGHT
            size += weight
            if event.tag:
                _check_tag(event)
            if event.anchor:
                anchors[event.anchor] = (value, weight, 0)
        elif shape is events.MappingStartEvent or shape is events.SequenceStartEvent:
            if event.tag:
                _check_tag(event)
            if node is documents and documents:
                raise _refuse(event, "syntax", "a second YAML document starts here", "keep one job in each file")
            stack.append((node, key, event.anchor, size, deepest))
            node, key, deepest = {} if shape is events.MappingStartEvent else [], _NO_KEY, len(stack)
            size += 1
            if deepest > MOST_DEPTH:
                raise _refuse(event, "limit", f"nested more than {MOST_DEPTH} levels deep", "flatten it")
            continue
        elif shape is events.MappingEndEvent or shape is events.SequenceEndEvent:
            value = _merged(node, event) if shape is events.MappingEndEvent and "<<" in node else node
            node, key, anchor, size_before, deepest_before = stack.pop()
            if anchor:
                anchors[anchor] = (value, size - size_before, deepest - len(stack))
            deepest = max(deepest, deepest_before)
        elif shape is events.AliasEvent:
            if event.anchor not in anchors:
                hint = "define it first with &name, or quote a value that starts with *"
                raise _refuse(event, "syntax", f"*{event.anchor} refers to no anchor", hint)
            value, weight, depth = anchors[event.anchor]
            size, deepest = size + weight, max(deepest, len(stack) + depth)
            if deepest > MOST_DEPTH:
                raise _refuse(event, "limit", f"nested more than {MOST_DEPTH} levels deep", "flatten it")
        else:
            continue
        if size > MOST_VALUES:
            raise _refuse(event, "limit", f"more than {MOST_VALUES:,} values, counting aliases", "make it smaller")
        if type(node) is list:
            if node is not documents or type(value) is not _Null:
                node.append(value)
        elif key is not _NO_KEY:
            node[key], key = value, _NO_KEY
        elif not isinstance(value, str):
            raise _refuse(event, "syntax", "a key must be text", "quote a value that starts with { or [")
        elif value in node:
            raise _refuse(event, "duplicate-key", f"the key {value!r} appears twice", "remove one of them")
        else:
            key = str(value)
    if len(documents) > 1:
        raise YamlError("syntax", "the file holds more than one YAML document", "keep one job in each file")
    return documents[0] if documents else None


def _check_tag(event: Any) -> None:
    if event.tag not in _TAGS:
        raise _refuse(event, "syntax", "YAML tags are not supported", "quote a value that starts with !")


def _merged(mapping: dict[str, Any], event: Any) -> dict[str, Any]:
    sources = mapping.pop("<<")
    for source in sources if isinstance(sources, list) else [sources]:
        if not isinstance(source, dict):
            raise _refuse(event, "syntax", "<< takes a mapping or a list of them", "write <<: *anchor")
        mapping = {**source, **mapping}
    return mapping


def typed(value: Any, field: Field | None) -> Any:
    """Give scalars the types that the schema wants. One that does not fit stays text, for validation to report."""
    shape = type(value)
    if shape is dict:
        fields, item = (field.fields, field.item) if field else ({}, None)
        value = dict(value)  # an alias may stand somewhere else too
        for key, inner in value.items():
            child = fields.get(key, item)
            if type(inner) is not str or (child and str not in child.types):
                value[key] = typed(inner, child)
        return value
    if shape is list:
        return [typed(inner, field and field.item) for inner in value]
    if shape is _Null:
        return str(value) if field and value and str in field.types and not field.nullable else None
    if field is None or str in field.types:
        return value
    if bool in field.types:
        return _BOOLEANS.get(value.lower(), value)
    if (int in field.types or float in field.types) and _NUMBER.fullmatch(value):
        number = int(value) if value.lstrip("+-").isdigit() else float(value)
        return int(number) if number == int(number) else number
    return value
