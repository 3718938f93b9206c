"""What `sync` remembers between rounds, so that it alerts once and holds after a rollback."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from cronctl.jobs.job import Job
from cronctl.jobs.tree import Json, get
from cronctl.plan.changes import Plan
from cronctl.reconcile.apply import Applied
from cronctl.reconcile.records import read_state, write_state


def _identity(job: Job) -> str:
    """A one-shot that has fired and been given a new time is a new job, not a deleted one."""
    return f"{job.id} {job.definition['schedule'].get('at', '')}"


class SyncState:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._saved = read_state(path) or {"commit": None, "live": [], "alerted": [], "rollbackPassed": None}
        self._data = dict(self._saved)

    def holds(self, last_apply: Json | None, sha: str) -> bool:
        """Applying the commit that was rolled back would undo the rollback."""
        if not last_apply or not last_apply["rollback"] or last_apply["atMs"] == self._data["rollbackPassed"]:
            return False
        return sha in (self._data["commit"], get(last_apply, ("commit", "sha")))

    def surprises(self, applied: Applied, missed: set[str]) -> Iterator[tuple[str, str]]:
        """What someone has to be told of a round that otherwise worked, each under a key that stays the same."""
        for change in applied.done:
            if change.action == "create" and change.job and _identity(change.job) in self._data["live"]:
                yield (
                    f"recreated {change.id}",
                    f"{change.id} was deleted live and is back, as git has it; to remove it, delete its file",
                )
        for job_id in sorted(missed | set(applied.too_late)):
            yield f"late {job_id}", f"the reminder {job_id} never ran: its time passed before it could be applied"
        for change in applied.held:
            yield f"drift {change.id}", f"{change.id} was edited live, so it is left as it is; see cronctl plan"

    def synced(self, sha: str, plan: Plan, last_apply: Json | None) -> None:
        live = sorted(_identity(job) for job, _ in plan.pairs)
        self._data |= {"commit": sha, "live": live, "rollbackPassed": last_apply and last_apply["atMs"]}

    def alert(self, troubles: Mapping[str, str], send: Callable[[str], bool], *, complete: bool) -> None:
        """Each trouble is told once while it lasts. After a `complete` round, any other is over."""
        told = set(self._data["alerted"])
        new = {key: text for key, text in troubles.items() if key not in told}
        if new and send("\n".join(new.values())):
            told |= new.keys()
        self._data["alerted"] = sorted(told & troubles.keys() if complete else told)
        if self._data != self._saved:
            write_state(self._path, self._data)
