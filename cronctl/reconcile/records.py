"""What each apply on this machine replaced: one JSON file an apply, per project and target.

The definitions in them hold resolved secrets, as rollback needs them, so they are as private as a store.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from cronctl.jobs.job import Job
from cronctl.jobs.normal import digest, fingerprint
from cronctl.jobs.problems import CronctlError, dotted
from cronctl.jobs.tree import Json, without
from cronctl.plan.changes import Change, Plan
from cronctl.plan.fields import differences
from cronctl.system.files import encode_json, make_state_folder, state_folder, write_atomically

if TYPE_CHECKING:
    from cronctl.project.git import Commit

FORMAT = 1
_KEPT = 100


class Records:
    def __init__(self, project: str, env: str | None, target_id: str, label: str) -> None:
        self._project_folder = state_folder() / "applies" / fingerprint(project)
        self._pointer = self._project_folder / f"last-target-{fingerprint(env)}.json"
        self.folder = self._project_folder / fingerprint(target_id)
        self._about = {"project": project, "env": env, "target": label, "targetId": fingerprint(target_id)}

    def newest_first(self) -> Iterator[Json]:
        return filter(None, map(read_state, reversed(self._files())))

    def last(self) -> Json | None:
        return next(self.newest_first(), None)

    def other_target(self) -> str | None:
        """Where this project was last applied, if not here."""
        last = read_state(self._pointer)
        return last["target"] if last and last["targetId"] != self._about["targetId"] else None

    def jobs(self) -> Json:
        """By id, what the last apply left live: a one-shot's time, and which fields came from the environment."""
        return dict(last["jobs"]) if (last := self.last()) else {}

    def never_scheduled(self, plan: Plan) -> set[str]:
        missing = [job for job, live in plan.past if live is None and job.definition["enabled"]]
        last = self.last() if missing else None
        return {job.id for job in missing if last and not was_applied(job, last["jobs"])}

    def begin(self, plan: Plan, now: int, commit: "Commit | None", *, rollback: bool) -> tuple[Path, Json]:
        """Written before the target is. An apply that was cut short and its rerun make one record."""
        files = self._files()
        last = read_state(files[-1]) if files else None
        changes = {change.id: _replaced(change) for change in plan.changes if not change.extra}
        number = int(files[-1].stem) + 1 if files else 1
        if last and not last["finished"] and not rollback:
            number -= 1
            for earlier in last["changes"]:
                changes[earlier["id"]] = changes.get(earlier["id"], earlier) | {
                    key: earlier[key] for key in ("before", "templates", "object")
                }
        never = self.never_scheduled(plan)
        applied = (
            {job.id for job, live in plan.pairs if live} | {c.id for c in plan.changes} | {p.job.id for p in plan.past}
        )
        jobs = {
            job.id: {"at": job.definition["schedule"].get("at"), "env": list(job.templates)}
            for job, _ in plan.pairs
            if job.id in applied and job.id not in never
        }
        record = {
            **self._about,
            "atMs": now,
            "commit": commit and commit._asdict(),
            "rollback": rollback,
            "finished": False,
            "changes": list(changes.values()),
            # A rollback's jobs come from a record, not from files, so what was known of them stays.
            "jobs": jobs | (last["jobs"] if last and rollback else {}),
        }
        write_state(path := self.folder / f"{number:08}.json", record)
        write_state(self._pointer, self._about)
        for old in islice(files, max(0, len(files) + 1 - _KEPT)):
            old.unlink(missing_ok=True)
        return path, record

    def finish(self, path: Path, record: Json) -> None:
        write_state(path, record | {"finished": True})

    def _files(self) -> Sequence[Path]:
        return sorted(self.folder.glob("[0-9]*.json"))


def was_applied(job: Job, recorded: Json) -> bool:
    """A one-shot with a new time is a new job."""
    return job.id in recorded and recorded[job.id]["at"] == job.definition["schedule"].get("at")


def _replaced(change: Change) -> Json:
    changed = differences(change.before, change.after) if change.action == "update" else ()
    return {
        "id": change.id,
        "action": change.action,
        "before": change.before or None,
        "templates": list(change.live.templates.items()) if change.live else [],
        "object": without(change.live.raw, "state") if change.live and not change.job else {},
        "after": digest(change.after) if change.job else None,
        "fields": [dotted(field.path) for field in changed],
    }


def read_state(path: Path) -> Json | None:
    try:
        data: Json = json.loads(path.read_bytes())
        version = data["formatVersion"]
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        raise CronctlError(f"{path} is damaged", "delete it; it is only a record of a past apply") from None
    if version != FORMAT:
        raise CronctlError(f"{path} was written by a newer cronctl", "upgrade cronctl")
    return data


def write_state(path: Path, data: Json) -> None:
    from filelock import FileLock

    make_state_folder(path.parent)
    with FileLock(path.with_name(".lock"), mode=0o600):
        write_atomically(path, encode_json({"formatVersion": FORMAT, **data}))
