"""Which fields of a change differ, with secrets masked before anything can show them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from cronctl.jobs.normal import Definition
from cronctl.jobs.problems import KeyPath
from cronctl.jobs.schema import job_schema
from cronctl.jobs.secrets import MASK, Redactor, only_references, secret_fields
from cronctl.jobs.tree import leaves
from cronctl.plan.changes import Change


class FieldChange(NamedTuple):
    path: KeyPath
    before: Any
    after: Any


def differences(before: Definition, after: Definition) -> Iterator[FieldChange]:
    """Leaf by leaf, in the order of the definitions. A list changes as a whole."""
    old, new = (dict(leaves(side)) if side else {} for side in (before, after))
    paths = [path for path in {**new, **old} if path not in old or path not in new or old[path] != new[path]]
    for path in paths:
        yield FieldChange(path, old.get(path), new.get(path))


def shown_fields(change: Change, redact: Redactor) -> list[FieldChange]:
    """A deleted job's fields are not shown: its file is gone, and with it the knowledge of which were secret."""
    if change.job is None:
        return []
    hidden_before = secret_fields(change.before)
    hidden_after = secret_fields(change.after)
    redact = redact.also(text for text in (*hidden_before.values(), *hidden_after.values()) if "${env:" not in text)
    shown = []
    for path, old, new in differences(change.before, change.after):
        template = change.job.templates.get(path, "")
        before = MASK if old is not None and (template or path in hidden_before) else redact.deep(old)
        after = only_references(template) if path in hidden_after else template or redact.deep(new)
        if path in change.job.private:
            before, after = old and MASK, new and MASK
        shown.append(FieldChange(path, before, after))
    return sorted(shown, key=lambda field: job_schema().position(field.path))


def list_items(field: FieldChange) -> tuple[list[Any], list[Any]] | None:
    """For a list that only lost or gained items: which, and which."""
    if not isinstance(field.before, list) or not isinstance(field.after, list):
        return None
    from deepdiff import DeepDiff

    found = DeepDiff(field.before, field.after)
    if found.keys() - {"iterable_item_removed", "iterable_item_added"}:
        return None
    return list(found.get("iterable_item_removed", {}).values()), list(found.get("iterable_item_added", {}).values())
