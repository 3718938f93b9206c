"""A `jobs.json`, and the `jobs-state.json` that releases from 2026.4.20 keep beside it."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cronctl.jobs.job import LiveJob
from cronctl.jobs.problems import CronctlError, InvalidFiles, Problem
from cronctl.jobs.tree import Json
from cronctl.openclaw.stored import read_jobs
from cronctl.system.files import decode, encode_json, make_private_folder, short_path, write_atomically

_BACKUPS = 20


class Contents:
    """A store in memory. It keeps the shape that it was read in, and whatever it holds that is not a job."""

    def __init__(self, document: Any, side: Json | None) -> None:
        self.document = document
        self.side = side
        self.raws: list[Any] = document if isinstance(document, list) else document.setdefault("jobs", [])
        self.jobs_changed = self.side_changed = False

    def jobs(self) -> list[LiveJob]:
        return read_jobs(self.raws, self.side["jobs"] if self.side else None)

    def set_state(self, job_id: str, raw: Json, state: Json, updated: int | None = None) -> None:
        """`updated` is given when the definition changed too."""
        if self.side is None:
            holder, self.jobs_changed = raw, True
        else:
            if not isinstance(self.side["jobs"].get(job_id), dict):
                self.side["jobs"][job_id] = {}
            holder, self.side_changed = self.side["jobs"][job_id], True
            raw.setdefault("state", {})
        holder["state"] = state
        if updated is not None:
            holder["updatedAtMs"] = updated
            holder.pop("scheduleIdentity", None)  # OpenClaw discards the next run of an entry whose identity is stale

    def remove(self, jobs: list[LiveJob]) -> None:
        gone = {id(job.raw) for job in jobs}
        self.raws[:] = [raw for raw in self.raws if id(raw) not in gone]
        self.jobs_changed |= bool(jobs)
        for job in jobs:
            if self.side and self.side["jobs"].pop(job.id, None) is not None:
                self.side_changed = True


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.side_path = path.with_name(f"{path.name.removesuffix('.json')}-state.json")
        self.runs = path.with_name("runs")

    def beside(self, suffix: str) -> Path:
        """One of cronctl's own files, the same through whichever symlink the store is reached."""
        real = self.path.resolve()
        return real.with_name(f"{real.name}.{suffix}")

    def version(self) -> object:
        """Changes whenever the store does."""
        stats = (path.stat() for path in (self.path, self.side_path) if path.exists())
        return [(stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in stats]

    def read(self) -> Contents:
        document = _parse(self.path, {"version": 1, "jobs": []})
        side = _parse(self.side_path, None)
        if not isinstance(document, list):
            _require(self.path, document, list)
        if side is not None:
            _require(self.side_path, side, dict)
        return Contents(document, side)

    @contextmanager
    def locked(self, wait: float = 60) -> Iterator[None]:
        from filelock import FileLock, Timeout

        make_private_folder(self.path.resolve().parent)
        try:
            held = FileLock(self.beside("write.lock"), mode=0o600).acquire(wait, poll_interval=0.01)
        except Timeout:
            raise StoreBusy(
                f"another cronctl is writing {short_path(self.path)}", "try again when it is done"
            ) from None
        with held:
            yield

    def write(self, contents: Contents) -> None:
        # Definitions go first: after a crash between the two, OpenClaw sees the stale identity and recomputes.
        if contents.jobs_changed:
            write_atomically(self.path, encode_json(contents.document, indent=2))
        if contents.side_changed:
            write_atomically(self.side_path, encode_json(contents.side, indent=2))
        contents.jobs_changed = contents.side_changed = False

    def back_up(self, now: int) -> None:
        folder = self.beside("backups")
        stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime(now // 1000)) + f".{now % 1000:03}Z"
        for path in (self.path, self.side_path):
            if path.exists():
                make_private_folder(folder)
                write_atomically(folder / f"{stamp}-{path.name}", path.read_bytes())
                for old in sorted(p for p in folder.iterdir() if p.name.endswith(f"Z-{path.name}"))[:-_BACKUPS]:
                    old.unlink()


class StoreBusy(CronctlError):
    pass


def parse_json5(text: str) -> Any:
    """OpenClaw reads its files as JSON5. Only json takes lone surrogates, and says where an error is."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        import pyjson5

        try:
            return pyjson5.decode(text)
        except pyjson5.Json5Exception:
            raise error from None


def _parse(path: Path, absent: Any) -> Any:
    try:
        return parse_json5(decode(path.read_bytes()))
    except FileNotFoundError:
        return absent
    except json.JSONDecodeError as error:
        raise _unreadable(path, f"it is not valid JSON ({error.msg})", error.lineno, error.colno) from None
    except UnicodeDecodeError as error:
        raise _unreadable(path, "it is not UTF-8", error.object.count(b"\n", 0, error.start) + 1) from None
    except (RecursionError, ValueError):
        raise _unreadable(path, "it is nested too deeply, or holds too long a number") from None


def _require(path: Path, document: Any, shape: type) -> None:
    if not isinstance(document, dict) or not (
        isinstance(document.get("jobs"), shape) or document in ({}, {"version": 1})
    ):
        raise _unreadable(path, f'it has no "jobs" {"list" if shape is list else "object"}')
    if document.get("version", 1) not in (1, "1"):
        raise _unreadable(path, "its version is not 1")
    document.setdefault("jobs", shape())


def _unreadable(path: Path, cause: str, line: int = 1, column: int = 1) -> InvalidFiles:
    hint = "it was left as it is; mend it, or restore a copy from the .backups folder or .bak file beside it"
    return InvalidFiles(
        [Problem(short_path(path), line, column, "error", "bad-store", f"cannot read the store: {cause}", hint)]
    )
