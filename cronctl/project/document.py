"""One YAML file: read, typed, checked against its schema, and able to say where a field is."""

import os
import re
from collections.abc import Iterator
from functools import cached_property

import yaml

from cronctl.jobs.problems import Fault, KeyPath, Problem, dotted
from cronctl.jobs.schema import Field
from cronctl.jobs.tree import Json
from cronctl.project import yaml_in
from cronctl.project.yaml_in import MOST_BYTES, YamlError
from cronctl.system.files import decode, short_path

_MAYBE_CUT = re.compile(r"[ \t]#[^\s#]")
_MAYBE_SECRET = re.compile(r"://|token|secret|key|passw|\benv\b|[\w-]{32}", re.IGNORECASE)


def read_text(path: str) -> str:
    try:
        descriptor = os.open(path, os.O_RDONLY)  # a file object costs more than reading a job does
        try:
            data = b""
            while len(data) <= MOST_BYTES and (more := os.read(descriptor, 65536)):
                data += more
        finally:
            os.close(descriptor)
        if len(data) > MOST_BYTES:
            raise YamlError("limit", "the file is larger than 1 MB", "make it smaller")
        return decode(data)
    except OSError as error:
        raise YamlError(
            "unreadable", f"cannot read the file: {error.strerror}", "check its path and permissions"
        ) from None
    except UnicodeDecodeError as error:
        before = error.object[: error.start]
        line, column = before.count(b"\n"), len(before.rpartition(b"\n")[2])
        raise YamlError("encoding", "the file is not UTF-8", "save it again as UTF-8", line, column) from None


class Document:
    def __init__(self, path: str, schema: Field, text: str | None = None) -> None:
        """`text` stands in for the file's content, to try an edit before it is made."""
        self.path = path
        self.schema = schema
        self.text = ""
        self.data: Json = {}
        self.problems: list[Problem] = []
        try:
            self.text = read_text(path) if text is None else text
            data = yaml_in.typed(yaml_in.parse(self.text), schema)
        except YamlError as error:
            self.problems.append(self._at(error.line, error.column, Fault((), error.code, str(error), error.hint)))
            return
        data = {} if data is None else data
        faults = []
        if not schema.validator.is_valid(data):
            from cronctl.project.schema_errors import explain

            faults = explain(data, schema)
        if isinstance(data, dict):
            self.data = data
            if " #" in self.text:
                lost = list(self._lost_values())
                faults = lost + [fault for fault in faults if all(fault.path != other.path for other in lost)]
        self.problems = [self.problem(fault) for fault in faults]

    def problem(self, fault: Fault) -> Problem:
        key, value, _ = self._find(fault.path)
        node = key if key and (fault.at_key or not isinstance(value, yaml.ScalarNode)) else value
        return self._at(node.start_mark.line, node.start_mark.column, fault) if node else self._at(0, 0, fault)

    def has(self, path: KeyPath) -> bool:
        return self._find(path)[2]

    def cut_values(self) -> Iterator[tuple[KeyPath, yaml.ScalarNode, str]]:
        """Unquoted values that a `#word` follows, which YAML takes for a comment; and that lost text."""
        if (" #" in self.text or "\t#" in self.text) and _MAYBE_CUT.search(self.text):
            yield from (found for found in self._commented() if _MAYBE_CUT.match(found[2][found[2].index("#") - 1 :]))

    def _lost_values(self) -> Iterator[Fault]:
        if re.search(r":[ \t]+#", self.text):
            for path, node, rest in self._commented():
                if not node.value and (field := self.schema.at(path)) and str in field.types:
                    message = f"{dotted(path)} is empty, because # starts a comment"
                    yield Fault(path, "empty-value", message, f'write "{rest.strip()}", or null for no value')

    def _commented(self) -> Iterator[tuple[KeyPath, yaml.ScalarNode, str]]:
        pending: list[tuple[KeyPath, yaml.Node | None]] = [((), self._root)]
        while pending:
            path, node = pending.pop()
            if isinstance(node, yaml.MappingNode):
                pending += [((*path, key.value), value) for key, value in node.value]
            elif isinstance(node, yaml.SequenceNode):
                pending += [(path, value) for value in node.value]
            elif isinstance(node, yaml.ScalarNode) and not node.style:
                rest = self._line(node.end_mark.line)[node.end_mark.column : node.end_mark.column + 200]
                if re.match(r"[ \t]+#", rest):
                    yield path, node, rest

    @cached_property
    def _root(self) -> yaml.Node | None:
        """Positions are wanted only for a file with a problem, so they are read in a second pass."""
        return next((node for node in yaml.compose_all(self.text, yaml.CBaseLoader) if node.value), None)

    @cached_property
    def _lines(self) -> list[str]:
        return re.split(r"\r\n|[\n\r\x85\u2028\u2029]", self.text)

    def _line(self, index: int) -> str:
        return self._lines[index] if index < len(self._lines) else ""

    def _find(self, path: KeyPath) -> tuple[yaml.Node | None, yaml.Node | None, bool]:
        """The key and value at `path`, or at as much of it as exists; and whether that was all of it."""
        key, value = None, self._root
        for step in path:
            if (child := _child(value, step)) is None:
                return key, key or value, False
            key, value = child
        return key, value, True

    def _at(self, line: int, column: int, fault: Fault) -> Problem:
        source = self._line(line)
        if "env" in fault.path or (not fault.path and re.search(r"(?<!\{)\benv:", "\n".join(self._lines[: line + 1]))):
            source, fault = "", fault._replace(hint=re.sub(r'^write ".*"', "quote the value", fault.hint))
        elif _MAYBE_SECRET.search(source) or len(source) > 200:
            source = ""
        place = (short_path(self.path), line + 1, column + 1)
        return Problem(*place, fault.severity, fault.code, fault.message, fault.hint, source)


def _child(node: yaml.Node | None, step: str) -> tuple[yaml.Node | None, yaml.Node] | None:
    if isinstance(node, yaml.SequenceNode) and step.isdigit():
        return None, node.value[int(step)]
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if key.value == step:
            return key, value
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if key.value == "<<":
            sources = value.value if isinstance(value, yaml.SequenceNode) else [value]
            return next(filter(None, (_child(source, step) for source in sources)), None)
    return None
