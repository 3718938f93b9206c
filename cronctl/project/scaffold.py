"""The files that cronctl writes into a project. None overwrites anything."""

import os
import re
import unicodedata
from collections.abc import Container, Iterable
from itertools import count
from pathlib import Path

from cronctl.jobs.schema import FOLDER, job_schema
from cronctl.jobs.tree import Json
from cronctl.project.yaml_out import comment, dump

_SCHEMAS = "schemas"


def slug(name: str, fallback: str = "job") -> str:
    """A readable file name in the name's own script."""
    kept = (
        c if unicodedata.category(c)[0] in "LNM" and c != "\ufe0f" else " " for c in unicodedata.normalize("NFKC", name)
    )
    return "-".join("".join(kept).lower().split())[:48].strip("-") or fallback


def unused(stem: str, taken: Container[str]) -> str:
    """`taken` is in lower case, since macOS would take two cases for one file."""
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in candidates if name.lower() not in taken and name != "cronctl")


def schema_line(root: Path, file: Path, name: str) -> str:
    relative = os.path.relpath(root / _SCHEMAS / f"{name}.schema.json", file.parent)
    return f"# yaml-language-server: $schema={relative}\n"


def in_schema_order(fields: Json, path: tuple[str, ...] = ()) -> Json:
    field = job_schema().at(path)
    order = [*(field.fields if field else ()), *fields]
    return {
        k: in_schema_order(fields[k], (*path, k)) if isinstance(fields[k], dict) else fields[k]
        for k in order
        if k in fields
    }


def job_text(root: Path, file: Path, fields: Json, comments: Iterable[str] = ()) -> str:
    return schema_line(root, file, "job") + dump(in_schema_order(fields)) + "".join(map(comment, comments))


def config_text(root: Path, settings: Json) -> str:
    return schema_line(root, root / "cronctl.yaml", "project") + dump(settings)


def variable_name(*parts: str) -> str:
    name = re.sub("[^A-Z0-9]+", "_", "_".join(parts).upper()).strip("_")
    return name if name[:1].isalpha() else f"JOB_{name}"


def create(path: Path, text: str) -> bool:
    """Whether the file was new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with open(path, "xb") as file:
            file.write(text.encode())
    except FileExistsError:
        return False
    return True


def create_schemas(root: Path) -> list[Path]:
    """Editors need the schemas somewhere that every clone has them."""
    wanted = {root / _SCHEMAS / source.name: source for source in sorted(FOLDER.glob("*.json"))}
    return [path for path, source in wanted.items() if create(path, source.read_text("utf-8"))]
