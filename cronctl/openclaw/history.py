"""`runs/<jobId>.jsonl`: one line for each finished run.

A delivery that ends after its run was logged adds a line with `action: "delivery"`, which OpenClaw passes over and
`recent` folds into the run.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from cronctl.jobs.runs import Run
from cronctl.system.files import encode_json, make_private_folder, to_os, write_atomically

_MOST_BYTES = 2_000_000  # OpenClaw's own bounds
_KEPT_LINES = 2000
_FIRST_BLOCK = 8192


def log_path(folder: Path, job_id: str) -> Path:
    if re.search(r"[/\\\x00]", job_id) or len(job_id.encode(errors="replace")) > 200:
        job_id = hashlib.sha256(job_id.encode(errors="replace")).hexdigest()[:32]
    return folder / to_os(f"{job_id}.jsonl")


def append(path: Path, entries: list[Run]) -> None:
    make_private_folder(path.parent)
    with open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "r+b") as file:
        size = file.seek(0, os.SEEK_END)
        torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
        file.write((b"\n" if torn else b"") + b"".join(map(encode_json, entries)))
        file.flush()
        os.fsync(file.fileno())
    if size > _MOST_BYTES:
        tail = path.read_bytes()[-_MOST_BYTES // 2 :].splitlines(keepends=True)[1:]
        write_atomically(path, b"".join(tail[-_KEPT_LINES:]))


def entries(path: Path) -> Iterator[Run]:
    """Every readable line, newest first. Only as much of the file is read as is asked for."""
    for line in _lines_backwards(path):
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(entry, dict):
            yield entry


def recent(path: Path) -> Iterator[Run]:
    return finished_runs(entries(path))


def finished_runs(newest_first: Iterable[Run]) -> Iterator[Run]:
    later: dict[str, Run] = {}
    for entry in newest_first:
        action = entry.get("action", "finished")
        if action == "delivery":
            later.setdefault(str(entry.get("runId")), entry)
        elif action == "finished":
            yield (
                with_delivery(entry, later[run_id]) if later and (run_id := str(entry.get("runId"))) in later else entry
            )


def with_delivery(run: Run, result: Run) -> Run:
    kept = {key: value for key, value in run.items() if not key.startswith("deliver")}
    return kept | {key: value for key, value in result.items() if key.startswith("deliver")}


def _lines_backwards(path: Path) -> Iterator[bytes]:
    """The file is closed between blocks, so that thousands of logs can be merged at once."""
    try:
        end = path.stat().st_size
    except FileNotFoundError:
        return
    block, partial = _FIRST_BLOCK, b""
    while end:
        start = max(0, end - block)
        with open(path, "rb", buffering=0) as file:
            lines = (os.pread(file.fileno(), end - start, start) + partial).split(b"\n")
        partial = lines.pop(0) if start else b""
        yield from filter(None, reversed(lines))
        end, block = start, block * 2
