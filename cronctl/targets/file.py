"""A `jobs.json` on this machine."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from cronctl.jobs import runs
from cronctl.jobs.job import LiveJob
from cronctl.openclaw import history
from cronctl.openclaw.install import StoreGuard
from cronctl.openclaw.store import Contents, Store
from cronctl.plan.changes import Change
from cronctl.system.files import short_path
from cronctl.targets.base import Progress
from cronctl.targets.objects import changed_object, changed_state


class FileTarget:
    keeps_runtime = binds_env = True

    def __init__(self, path: Path, environ: Mapping[str, str], label: str | None = None) -> None:
        self.store = Store(path)
        self.guard = StoreGuard(path, environ)
        self.label = label or short_path(path)
        self.identity = f"store:{path.resolve()}"
        self._contents = Contents([], None)

    def read(self) -> list[LiveJob]:
        self.guard.check_readable()
        self._contents = self.store.read()
        return self._contents.jobs()

    def warnings(self) -> list[str]:
        found = []
        if isinstance(self._contents.document, list):
            found.append(
                f"{self.label} is a bare array, which older gateways read as empty; "
                'wrap it in {"version": 1, "jobs": …}'
            )
        if junk := sum(not isinstance(raw, dict) for raw in self._contents.raws):
            found.append(f"{self.label} has {junk} item(s) that are not job objects; they are left as they are")
        if self.guard.gateway_runs():
            found.append(f"a gateway is running on {self.label}, so the file may lag behind it and cannot be written")
        return found

    def refusals(self, change: Change) -> list[str]:
        return []

    @contextmanager
    def writing(self) -> Iterator[None]:
        self.guard.check_writable()
        with self.store.locked():
            yield

    def carry_out(self, changes: Sequence[Change], now: int, progress: Progress) -> None:
        contents = self._contents
        taken = {str(raw.get("id") or raw.get("jobId")).lower() for raw in contents.raws if isinstance(raw, dict)}
        for change in changes:
            if change.job is None:
                continue
            job_id = change.live.id if change.live else _new_id(str(change.job.former.get("id") or change.id), taken)
            fields = changed_object(change, job_id, now)
            if change.live:
                (raw := change.live.raw).clear()
                raw.update(fields)
            else:
                contents.raws.append(raw := fields)
            if change.action != "adopt":
                contents.set_state(job_id, raw, changed_state(change, raw, now), updated=now)
        contents.remove([change.live for change in changes if change.live and change.action == "delete"])
        contents.jobs_changed = True
        self.store.back_up(now)
        self.guard.check_writable()
        self.store.write(contents)
        for change in changes:
            progress.done(change)

    def history(self, job_id: str) -> Iterator[runs.Run]:
        return history.recent(history.log_path(self.store.runs, job_id))

    def latest_runs(self, limit: int) -> list[runs.Run]:
        return runs.newest(map(history.recent, self.store.runs.glob("*.jsonl")), limit)

    def scheduler(self) -> str | None:
        from cronctl.system.processes import holder_of

        if holder_of(self.store.beside("serve.pid")):
            return "cronctl serve"
        return "an OpenClaw gateway" if self.guard.gateway_runs() else None

    def close(self) -> None:
        pass


def _new_id(wanted: str, taken: set[str]) -> str:
    """The id from git, where it is free and makes a plain file name for the run log."""
    if wanted.lower() in taken or not re.fullmatch(r"\w[\w.-]{0,63}", wanted):
        import uuid

        wanted = str(uuid.uuid4())
    taken.add(wanted.lower())
    return wanted
