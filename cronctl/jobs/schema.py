"""The JSON Schemas, which are the one list of fields, in a form that is quick to walk.

Beyond the standard keywords they carry:

- `x-kinds`: the schedule or payload kinds that a field suits; `x-implies`: the kind that its presence means.
- `x-file-only`: a spelling for job files that never reaches a target.
- `x-env`: takes `${env:NAME}`; `x-verbatim`: is not trimmed; `x-lower`: is lower-cased.
- `x-expected`: what to tell someone whose value does not fit.
"""

import json
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cronctl.jobs.problems import KeyPath
from cronctl.jobs.tree import Json, get

if TYPE_CHECKING:
    import jsonschema_rs

FOLDER = Path(__file__).parent.with_name("schemas")
_PYTHON_TYPES = {"string": str, "boolean": bool, "object": dict, "array": list, "integer": int, "number": float}


class Field:
    def __init__(self, schema: Json) -> None:
        self.schema = schema
        declared = schema.get("type", [])
        names = [declared] if isinstance(declared, str) else declared
        self.nullable = "null" in names
        self.types: set[type] = {_PYTHON_TYPES[name] for name in names if name != "null"}
        self.fields = {key: Field(value) for key, value in schema.get("properties", {}).items()}
        item = schema.get("items") or schema.get("additionalProperties")
        self.item = Field(item) if item else None
        self.kinds: list[str] | None = schema.get("x-kinds")
        self.implied_by = {key: f.schema["x-implies"] for key, f in self.fields.items() if "x-implies" in f.schema}
        self.read_only = "readOnly" in schema
        self.file_only = "x-file-only" in schema
        self.verbatim = "x-verbatim" in schema
        self.lower = "x-lower" in schema
        self.default = schema.get("default")
        self._plain_text: dict[str | None, frozenset[str]] = {}

    def suits(self, kind: str | None) -> bool:
        return self.kinds is None or kind in self.kinds

    def plain_text(self, kind: str | None) -> frozenset[str]:
        """The fields of this kind of mapping that are text, and need nothing but trimming."""
        if kind not in self._plain_text:
            special = (
                key for key, f in self.fields.items() if f.file_only or f.verbatim or f.lower or not f.suits(kind)
            )
            self._plain_text[kind] = frozenset(key for key, f in self.fields.items() if str in f.types).difference(
                special
            )
        return self._plain_text[kind]

    def at(self, path: KeyPath) -> "Field | None":
        child = self.fields.get(path[0], self.item) if path else self
        return child.at(path[1:]) if child and path[1:] else child

    def position(self, path: KeyPath) -> tuple[int, ...]:
        """For sorting fields into the schema's order."""
        if not path or path[0] not in self.fields:
            return ()
        return (self._order[path[0]], *self.fields[path[0]].position(path[1:]))

    @cached_property
    def _order(self) -> dict[str, int]:
        return {key: number for number, key in enumerate(self.fields)}

    @cached_property
    def validator(self) -> "jsonschema_rs.Draft202012Validator":
        import jsonschema_rs

        return jsonschema_rs.Draft202012Validator(self.schema)


@cache
def _document(name: str) -> Any:
    return json.loads((FOLDER / name).read_bytes())


def _inlined(node: Any, document: str) -> Any:
    if type(node) is not dict:
        return node
    own = {key: _inlined(value, document) for key, value in node.items() if key not in ("$ref", "$defs")}
    if "$ref" not in node:
        return own
    other, _, pointer = node["$ref"].partition("#/")
    return _inlined(get(_document(other or document), tuple(pointer.split("/"))), other or document) | own


@cache
def job_schema() -> Field:
    return Field(_inlined(_document("job.schema.json"), "job.schema.json"))


@cache
def project_schema() -> Field:
    return Field(_inlined(_document("project.schema.json"), "project.schema.json"))


def defaults_schema() -> Field:
    return project_schema().fields["defaults"]
