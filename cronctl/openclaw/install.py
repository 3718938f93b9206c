"""An OpenClaw installation on this machine: where its store is, and whether a gateway has charge of it."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from cronctl.jobs.problems import CronctlError
from cronctl.jobs.tree import get
from cronctl.openclaw.store import parse_json5
from cronctl.system.files import decode, short_path

_DEFAULT_PORT = 18789


class Installation:
    def __init__(self, folder: Path, config_path: Path | None = None) -> None:
        self.folder = folder
        self.config_path = config_path or folder / "openclaw.json"

    @classmethod
    def default(cls, environ: Mapping[str, str]) -> "Installation":
        folder = Path(environ.get("OPENCLAW_STATE_DIR") or "~/.openclaw").expanduser().absolute()
        config = environ.get("OPENCLAW_CONFIG_PATH")
        return cls(folder, Path(config).expanduser().absolute() if config else None)

    @classmethod
    def owning(cls, store: Path, environ: Mapping[str, str]) -> "Installation | None":
        real = store.resolve()
        candidates = (cls.default(environ), cls(store.parent.parent), cls(real.parent.parent))
        return next((found for found in candidates if found.store.resolve() == real), None)

    @cached_property
    def config(self) -> Any:
        try:
            return parse_json5(decode(self.config_path.read_bytes()))
        except (OSError, ValueError):
            return {}

    @property
    def store(self) -> Path:
        chosen = get(self.config, ("cron", "store"))
        return Path(chosen).expanduser() if isinstance(chosen, str) and chosen else self.folder / "cron" / "jobs.json"

    @property
    def port(self) -> int:
        port = get(self._live_lock(), ("port",)) or get(self.config, ("gateway", "port"))
        return port if type(port) is int else _DEFAULT_PORT

    @property
    def url(self) -> str:
        return f"ws://127.0.0.1:{self.port}"

    def uses_sqlite(self) -> bool:
        database = self.folder / "state" / "openclaw.sqlite"
        if not database.exists():
            return False
        import sqlite3

        try:
            with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
                return bool(connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'cron_jobs'").fetchone())
        except sqlite3.Error:
            return True  # a database that cannot be asked may well hold the jobs

    def locked_by_gateway(self) -> bool:
        return self._live_lock() is not None

    def answers_on_its_port(self) -> bool:
        """A gateway in a container, or with a private temporary folder, leaves no lock that can be seen from here."""
        if not get(self.config, ("gateway",)):
            return False
        import socket

        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=1):
            return True
        return False

    def _live_lock(self) -> Any:
        own = f"openclaw-{os.getuid()}"
        old_name = f"gateway.{hashlib.sha1(os.fsencode(self.config_path)).hexdigest()[:8]}.lock"
        old = [Path(folder, own, old_name) for folder in {os.environ.get("TMPDIR") or "/tmp", "/tmp"}]
        for path in (self.folder / "tmp" / own / "gateway.state.lock", *old):
            with suppress(OSError, ValueError, TypeError, KeyError):
                if _holder_lives(lock := json.loads(path.read_bytes())):
                    return lock
        return None


def _holder_lives(lock: Any) -> bool:
    """2026.2.19 leaves its lock behind, and process ids are reused."""
    from datetime import datetime

    import psutil

    from cronctl.system.processes import started_at

    started = started_at(lock["pid"])
    if started is None:
        return False
    if psutil.LINUX and type(lock.get("startTime")) is int:  # in clock ticks since boot
        return bool(abs(started - lock["startTime"] / os.sysconf("SC_CLK_TCK")) < 0.5)
    created = lock.get("createdAt")
    return (
        not isinstance(created, str) or psutil.boot_time() + started < datetime.fromisoformat(created).timestamp() + 2
    )


class StoreTaken(CronctlError):
    """A gateway has charge of the store, so the file is not to be written."""


class StoreGuard:
    def __init__(self, store: Path, environ: Mapping[str, str]) -> None:
        self._store = store
        self._owner = Installation.owning(store, environ)

    def migrated(self) -> bool:
        renamed = self._store.with_name(f"{self._store.name}.migrated").exists()
        return renamed or (self._owner is not None and self._owner.uses_sqlite())

    def gateway_runs(self) -> bool:
        owner = self._owner
        return owner is not None and (owner.locked_by_gateway() or owner.answers_on_its_port())

    def taken(self) -> bool:
        return self.migrated() or self.gateway_runs()

    def check_readable(self) -> None:
        if self.migrated():
            cause = f"OpenClaw has moved the jobs of {short_path(self._store)} to SQLite and no longer reads that file"
            raise StoreTaken(cause, f"start the gateway and {self._instead}")

    def check_writable(self) -> None:
        self.check_readable()
        if self.gateway_runs():
            cause = f"an OpenClaw gateway is running on {short_path(self._store)}, and would overwrite changes to it"
            raise StoreTaken(cause, f"stop the gateway, or {self._instead}")

    @property
    def _instead(self) -> str:
        url = self._owner.url if self._owner else f"ws://127.0.0.1:{_DEFAULT_PORT}"
        return f"use --gateway {url} (or target: {{gateway: {url}}} in cronctl.yaml)"
