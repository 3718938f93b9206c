"""Nested mappings, addressed by path. Nothing here changes its arguments."""

from collections.abc import Iterator
from typing import Any

from cronctl.jobs.problems import KeyPath

Json = dict[str, Any]


def get(tree: Any, path: KeyPath) -> Any:
    for key in path:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree


def put(tree: Json, path: KeyPath, value: Any) -> Json:
    below = tree.get(path[0])
    return {**tree, path[0]: put(below if isinstance(below, dict) else {}, path[1:], value) if path[1:] else value}


def without(tree: Json, *keys: str) -> Json:
    return {key: value for key, value in tree.items() if key not in keys}


def drop(tree: Json, path: KeyPath) -> Json:
    if len(path) == 1:
        return without(tree, path[0])
    below = tree.get(path[0])
    return {**tree, path[0]: drop(below, path[1:])} if isinstance(below, dict) else tree


def merge(under: Json, over: Json) -> Json:
    merged = {**under, **over}
    for key, value in under.items():
        if type(value) is dict and type(over.get(key)) is dict:
            merged[key] = merge(value, over[key])
    return merged


def leaves(tree: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """A list, or an empty mapping, is one leaf."""
    if isinstance(tree, dict) and tree:
        for key, value in tree.items():
            yield from leaves(value, (*path, key))
    else:
        yield path, tree
