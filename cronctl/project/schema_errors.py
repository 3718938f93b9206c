"""Why a document fails its schema, in words that lead to the fix. Imported only when one does."""

from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, ValidationError

from cronctl.jobs.problems import Fault, KeyPath, did_you_mean, dotted
from cronctl.jobs.schema import Field

_MOST = 50
_TYPE_WORDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "object": "a mapping of keys to values",
    "array": "a list",
}
_BOUNDS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "minLength": "at least {} character(s) long",
    "maxLength": "at most {} characters long",
    "minItems": "a list of at least {}",
}
# Spellings from older OpenClaw releases and other schedulers, which are too far from ours for a "did you mean".
_RENAMED = {
    "jobId": "id",
    "cron": "expr",
    "atMs": "at",
    "timezone": "tz",
    "prompt": "message",
    "command": "argv",
    "modelFallbacks": "fallbacks",
    "chatId": "to",
    "interval": "every",
}


def explain(data: Any, schema: Field) -> list[Fault]:
    faults: dict[Fault, None] = {}
    for error in Draft202012Validator(schema.schema).iter_errors(data):
        faults.update(dict.fromkeys(_faults(error, schema)))
        if len(faults) > _MOST:
            break
    if not faults:  # the two validators differ on a few patterns, and jsonschema-rs is the stricter
        first = next(schema.validator.iter_errors(data))
        path = tuple(map(str, first.instance_path))
        return [_must_be(path, (schema.at(path) or schema).schema.get("x-expected", "valid"), schema)]
    # A misspelt key also leaves the right one missing, and one message is enough.
    misspelt = {fault.path[:-1] for fault in faults if fault.code == "unknown-key" and "did you mean" in fault.hint}
    return [fault for fault in faults if fault.code != "missing-field" or fault.path not in misspelt]


def _faults(error: ValidationError, root: Field) -> Iterator[Fault]:
    path = tuple(map(str, error.absolute_path))
    rule, wanted = str(error.validator), error.validator_value
    schema: Any = error.schema
    value: Any = error.instance
    where = dotted(path) or "the file"
    if rule == "additionalProperties":
        for key in [key for key in value if key not in schema["properties"]][:_MOST]:
            yield Fault(
                (*path, key),
                "unknown-key",
                f"unknown key {dotted((*path, key))!r}",
                _instead(key, path, root),
                at_key=True,
            )
    elif rule == "required":
        for key in [key for key in schema["required"] if key not in value]:
            about = schema["properties"][key].get("description", "")
            yield Fault(path, "missing-field", f"{where} has no {key}", f"add {key}. {about}")
    elif rule == "anyOf":
        keys = [option["required"][0] for option in schema["anyOf"]]
        yield Fault(path, "missing-field", f"{where} needs one of {', '.join(keys)}", f"add {keys[0]}, for one")
    elif rule == "oneOf":
        if isinstance(value, dict):
            yield Fault(path, "missing-field", f"{where} needs {schema['x-expected']}", "keep just one of them")
    elif rule == "enum":
        choices = [str(choice) for choice in schema["enum"] if choice is not None]
        expected = schema.get("x-expected") or "one of " + ", ".join(choices)
        yield _must_be(path, expected, root, did_you_mean(str(value), choices))
    elif rule == "type":
        names = [wanted] if isinstance(wanted, str) else schema["type"]
        hint = "type an ASCII colon and a space after a key" if isinstance(value, str) and "：" in value else ""
        if path == ("schedule",):
            hint = 'write schedule: {expr: "0 8 * * *"}'
        elif not path and isinstance(value, list):
            hint = "keep one job in each file, without the leading -"
        elif names[0] == "string" and isinstance(value, dict | list):
            hint = "quote a value that starts with { or [, or that holds a colon and a space"
        yield _must_be(path, _TYPE_WORDS[names[0]], root, hint)._replace(code="wrong-type")
    else:
        yield _must_be(path, _BOUNDS[rule].format(wanted) if rule in _BOUNDS else schema["x-expected"], root)


def _must_be(path: KeyPath, expected: str, root: Field, hint: str = "") -> Fault:
    about = (root.at(path) or root).schema.get("description", "")
    return Fault(path, "bad-value", f"{dotted(path) or 'the file'} must be {expected}", hint or about)


def _instead(key: str, path: KeyPath, root: Field) -> str:
    here = [name for name, field in (root.at(path) or root).fields.items() if not field.read_only]
    meant = key if key in here else _RENAMED.get(key, key)
    if meant in here:
        return f"did you mean {meant}?"
    for name in (key, meant):
        if path and name in root.fields and not root.fields[name].read_only:
            return f"did you mean {name} at the top level? Check the indentation"
        for section, field in root.fields.items():
            if name in field.fields and (section,) != path:
                return f"did you mean {section}.{name}?"
    return did_you_mean(key, here) or f"the keys here are {', '.join(here)}"
