"""The ownership mark in a live job's description: `[cronctl PROJECT/ID HASH]`.

This is format 1. A later format would put a version after the word (`[cronctl2 …]`), which this one does not match.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote

_MARK = re.compile(r"\[cronctl ([^\s/\[\]]+)/([^\s\[\]]+) ([0-9a-f]+)\]")
_RESERVED = re.compile(r"[\s/\[\]%\x00-\x1f\x7f-\x9f]")


class Mark(NamedTuple):
    project: str
    id: str
    hash: str

    def __str__(self) -> str:
        project, job_id = (_RESERVED.sub(lambda found: quote(found[0], safe=""), part) for part in self[:2])
        return f"[cronctl {project}/{job_id} {self.hash}]"


def find_mark(description: str) -> Mark | None:
    found = _MARK.findall(description)
    return Mark(unquote(found[-1][0]), unquote(found[-1][1]), found[-1][2]) if found else None


def strip_marks(description: str) -> str:
    while len(parts := _MARK.split(description)[::4]) > 1:
        description = "".join(part.removesuffix(" ") for part in parts[:-1]) + parts[-1]
    return description


def remarked(job: Mapping[str, object], mark: Mark) -> str:
    """A job's description, with this mark in place of any other."""
    text = strip_marks(description) if isinstance(description := job.get("description"), str) else ""
    return f"{text} {mark}" if text else str(mark)
