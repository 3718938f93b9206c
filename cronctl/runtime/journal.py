"""Moving finished runs from the ledger into `runs/<jobId>.jsonl`, each exactly once."""

from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from cronctl.jobs.runs import Run
from cronctl.openclaw import history
from cronctl.runtime.ledger import Ledger

_BATCH = 50


class Journal:
    def __init__(self, ledger: Ledger, folder: Path, on_logged: Callable[[Run], None]) -> None:
        self._ledger, self._folder, self._on_logged = ledger, folder, on_logged
        self._in_doubt = True
        """After a crash or a failed write, the first batch may be in the log already."""

    def write_some(self) -> bool:
        """Whether more is waiting. A batch is small, so that the next due job is not kept waiting."""
        batch = self._ledger.unlogged(_BATCH)
        if not batch:
            return False
        by_job: dict[str, list[Run]] = defaultdict(list)
        for _, entry in batch:
            by_job[entry["jobId"]].append(entry)
        in_doubt, self._in_doubt = self._in_doubt, True
        for job_id, entries in by_job.items():
            path = history.log_path(self._folder, job_id)
            there = [_name(entry) for entry in islice(history.entries(path), _BATCH)] if in_doubt else []
            history.append(path, [entry for entry in entries if _name(entry) not in there])
        with self._ledger.transaction():
            self._ledger.logged(seq for seq, _ in batch)
            for _, entry in batch:
                self._ledger.answer(entry["runId"], {"run": entry})
        self._in_doubt = False
        for _, entry in batch:
            self._on_logged(entry)
        return len(batch) == _BATCH


def _name(entry: Run) -> tuple[object, object]:
    return entry.get("runId"), entry.get("action")
