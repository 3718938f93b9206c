"""The scheduler's own bookkeeping: one SQLite file beside the store. A commit is on the disk when it returns."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from cronctl.delivery.base import Message
from cronctl.jobs.problems import CronctlError
from cronctl.jobs.runs import Run
from cronctl.jobs.tree import Json
from cronctl.runtime.policy import Cursor
from cronctl.runtime.results import Claim
from cronctl.runtime.routes import destination
from cronctl.runtime.sessions import MOST_EVENTS
from cronctl.system.processes import Process

FORMAT = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS cursors (job TEXT PRIMARY KEY, cursor TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS claims (job TEXT PRIMARY KEY, claim TEXT NOT NULL, prompt TEXT NOT NULL, process TEXT);
CREATE TABLE IF NOT EXISTS journal (
    seq INTEGER PRIMARY KEY, job TEXT NOT NULL, run TEXT NOT NULL, entry TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS outbox (
    id TEXT PRIMARY KEY, due INTEGER NOT NULL, place TEXT NOT NULL, message TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS outbox_by_time ON outbox (due);
CREATE TABLE IF NOT EXISTS events (
    seq INTEGER PRIMARY KEY, agent TEXT NOT NULL, job TEXT NOT NULL, text TEXT NOT NULL, taken TEXT
);
CREATE INDEX IF NOT EXISTS events_by_job ON events (job, seq);
CREATE TABLE IF NOT EXISTS conversations (name TEXT PRIMARY KEY, messages TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS requests (id TEXT PRIMARY KEY, request TEXT NOT NULL, taken INTEGER, answer TEXT);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_LISTED = "(SELECT value FROM json_each(?))"
_encode = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode


class Request(NamedTuple):
    """A `cronctl run` that waits for its answer."""

    id: str
    job_id: str
    only_if_due: bool
    asker: Process


class OpenClaim(NamedTuple):
    claim: Claim
    prompt: str
    process: Process | None


class Ledger:
    def __init__(self, path: Path) -> None:
        if not path.exists():  # closing any descriptor of a database drops this process's locks on it
            path.touch(0o600)
        self._path, self._file = path, path.stat().st_ino
        try:
            self._db = sqlite3.connect(path, isolation_level=None, timeout=30)
            version = self._one("PRAGMA user_version")
            if version > FORMAT:
                raise CronctlError(f"{path} was written by a newer cronctl", "upgrade cronctl")
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;")
            if version == 0:
                self._db.executescript(_SCHEMA)
        except sqlite3.DatabaseError as error:
            hint = "if it is damaged, move it away; the store's own state then says where each job has got to"
            raise CronctlError(f"cannot open the scheduler's ledger {path}: {error}", hint) from None

    def was_removed(self) -> bool:
        """Then the locks beside it are gone too, and nothing keeps a second scheduler out."""
        return not self._path.exists() or self._path.stat().st_ino != self._file

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        try:
            yield
            self._db.execute("COMMIT")
        finally:
            if self._db.in_transaction:
                self._db.execute("ROLLBACK")

    def _one(self, sql: str, *args: object) -> Any:
        row = self._db.execute(sql, args).fetchone()
        return row and row[0]

    def _all(self, sql: str, *args: object) -> list[Any]:
        return self._db.execute(sql, args).fetchall()

    def cursors(self) -> dict[str, Cursor]:
        return {job: Cursor.of(json.loads(cursor)) for job, cursor in self._all("SELECT job, cursor FROM cursors")}

    def set_cursor(self, job_id: str, cursor: Cursor) -> None:
        self._db.execute("REPLACE INTO cursors VALUES (?, ?)", (job_id, _encode(cursor._asdict())))

    def forget(self, job_id: str) -> None:
        self._db.execute("DELETE FROM cursors WHERE job = ?", (job_id,))

    def claim(self, claim: Claim, prompt: str) -> None:
        self._db.execute("INSERT INTO claims VALUES (?, ?, ?, NULL)", (claim.job_id, _encode(claim._asdict()), prompt))

    def note_process(self, job_id: str, process: Process) -> None:
        self._db.execute("UPDATE claims SET process = ? WHERE job = ?", (_encode(process), job_id))

    def release(self, job_id: str) -> None:
        self._db.execute("DELETE FROM claims WHERE job = ?", (job_id,))

    def open_claims(self) -> list[OpenClaim]:
        return [
            OpenClaim(Claim.of(json.loads(claim)), prompt, process and Process(*json.loads(process)))
            for claim, prompt, process in self._all("SELECT claim, prompt, process FROM claims")
        ]

    def log(self, entries: Iterable[Run]) -> None:
        """Entries wait here until they are in the run log, so that a crash neither loses nor doubles one."""
        rows = ((entry["jobId"], entry["runId"], _encode(entry)) for entry in entries)
        self._db.executemany("INSERT INTO journal (job, run, entry) VALUES (?, ?, ?)", rows)

    def unlogged(self, limit: int, but_jobs: Iterable[str]) -> list[tuple[int, Run]]:
        query = f"SELECT seq, entry FROM journal WHERE job NOT IN {_LISTED} ORDER BY seq LIMIT ?"
        return [(seq, json.loads(entry)) for seq, entry in self._all(query, _encode(list(but_jobs)), limit)]

    def answer_unlogged(self) -> None:
        for run_id, entry in self._all("SELECT id, entry FROM requests JOIN journal ON run = id WHERE answer IS NULL"):
            self.answer(run_id, {"run": json.loads(entry)})

    def logged(self, seqs: Iterable[int]) -> None:
        self._db.executemany("DELETE FROM journal WHERE seq = ?", ((seq,) for seq in seqs))

    def post(self, message: Message) -> None:
        row = (message.id, message.due, _encode(destination(message.route)), _encode(message._asdict()))
        self._db.execute("REPLACE INTO outbox VALUES (?, ?, ?, ?)", row)

    def unpost(self, message: Message) -> None:
        self._db.execute("DELETE FROM outbox WHERE id = ?", (message.id,))

    def next_message(self, but_ids: Iterable[str] = (), but_destinations: Iterable[str] = ()) -> Message | None:
        query = f"SELECT message FROM outbox WHERE id NOT IN {_LISTED} AND place NOT IN {_LISTED} ORDER BY due, rowid"
        found = self._one(f"{query} LIMIT 1", _encode(list(but_ids)), _encode(list(map(_encode, but_destinations))))
        return Message(**json.loads(found)) if found else None

    def queue_event(self, agent_id: str, job_id: str, text: str) -> None:
        self._db.execute("INSERT INTO events (agent, job, text) VALUES (?, ?, ?)", (agent_id, job_id, text))
        oldest = "SELECT seq FROM events WHERE job = ?1 ORDER BY seq DESC LIMIT 1 OFFSET ?2"
        self._db.execute(f"DELETE FROM events WHERE job = ?1 AND seq <= ({oldest})", (job_id, MOST_EVENTS))

    def agents_with_events(self) -> set[str]:
        return {agent for (agent,) in self._all("SELECT DISTINCT agent FROM events WHERE taken IS NULL")}

    def take_events(self, agent_id: str, run_id: str) -> list[str]:
        self._db.execute("UPDATE events SET taken = ? WHERE agent = ? AND taken IS NULL", (run_id, agent_id))
        return [text for (text,) in self._all("SELECT text FROM events WHERE taken = ? ORDER BY seq", run_id)]

    def settle_events(self, run_id: str, *, put_back: bool) -> None:
        change = "UPDATE events SET taken = NULL" if put_back else "DELETE FROM events"
        self._db.execute(f"{change} WHERE taken = ?", (run_id,))

    def conversation(self, name: str) -> list[Json]:
        return list(json.loads(self._one("SELECT messages FROM conversations WHERE name = ?", name) or "[]"))

    def set_conversation(self, name: str, messages: list[Json]) -> None:
        self._db.execute("REPLACE INTO conversations VALUES (?, ?)", (name, _encode(messages)))

    def ask(self, request: Request) -> None:
        self._db.execute("INSERT INTO requests (id, request) VALUES (?, ?)", (request.id, _encode(request)))

    def requests(self) -> list[Request]:
        rows = (json.loads(request) for (request,) in self._all("SELECT request FROM requests WHERE taken IS NULL"))
        return [Request(request_id, job_id, due, Process(*asker)) for request_id, job_id, due, asker in rows]

    def take(self, request_id: str) -> None:
        self._db.execute("UPDATE requests SET taken = 1 WHERE id = ?", (request_id,))

    def answer(self, request_id: str, answer: Json) -> None:
        self._db.execute("UPDATE requests SET taken = 1, answer = ? WHERE id = ?", (_encode(answer), request_id))

    def answer_to(self, request_id: str) -> Json | None:
        answer = self._one("SELECT answer FROM requests WHERE id = ?", request_id)
        return dict(json.loads(answer)) if answer else None

    def withdraw(self, request_id: str) -> None:
        self._db.execute("DELETE FROM requests WHERE id = ?", (request_id,))
