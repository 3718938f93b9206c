"""Moving finished runs from the ledger into `runs/<jobId>.jsonl`, each exactly once."""

import logging
from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from cronctl.jobs.runs import Run
from cronctl.openclaw import history
from cronctl.runtime.ledger import Ledger

log = logging.getLogger("cronctl")
_BATCH = 50
_RETRY_AFTER = 5000


class Journal:
    def __init__(self, ledger: Ledger, folder: Path, on_logged: Callable[[Run], None]) -> None:
        self._ledger, self._folder, self._on_logged = ledger, folder, on_logged
        self._sure: set[str] = set()
        """Jobs whose last write is known to have been noted. For any other, entries may be in the log already."""
        self.blocked: dict[str, str] = {}
        """Jobs whose log cannot be written, and why. Their entries wait in the ledger, and hold up no other's."""
        self._tried_at = 0

    def write_some(self, now: int) -> bool:
        """Whether more is waiting. A batch is small, so that the next due job is not kept waiting."""
        if retrying := abs(now - self._tried_at) >= _RETRY_AFTER:
            self._tried_at = now
        batch = self._ledger.unlogged(_BATCH, () if retrying else self.blocked)
        by_job: dict[str, list[Run]] = defaultdict(list)
        for _, entry in batch:
            by_job[entry["jobId"]].append(entry)
        for job_id, entries in by_job.items():
            self._append(job_id, entries)
        if written := [(seq, entry) for seq, entry in batch if entry["jobId"] not in self.blocked]:
            with self._ledger.transaction():
                self._ledger.logged(seq for seq, _ in written)
                for _, entry in written:
                    self._ledger.answer(entry["runId"], {"run": entry})
        self._sure |= by_job.keys() - self.blocked.keys()
        for _, entry in written:
            self._on_logged(entry)
        if self.blocked:
            self._ledger.answer_unlogged()
        return len(batch) == _BATCH

    def _append(self, job_id: str, entries: list[Run]) -> None:
        path, sure = history.log_path(self._folder, job_id), job_id in self._sure
        self._sure.discard(job_id)
        try:
            there = [] if sure else [_name(entry) for entry in islice(history.entries(path), _BATCH)]
            history.append(path, [entry for entry in entries if _name(entry) not in there])
        except OSError as error:
            if job_id not in self.blocked:
                log.error(
                    "its run log cannot be written: %s; its runs wait in the ledger", error, extra={"job": job_id}
                )
            self.blocked[job_id] = f"a run log cannot be written: {error}"
        else:
            self.blocked.pop(job_id, None)


def _name(entry: Run) -> tuple[object, object]:
    return entry.get("runId"), entry.get("action")
