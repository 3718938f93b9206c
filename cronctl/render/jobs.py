"""Live jobs, their runs, and changes to their files."""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from cronctl.jobs import runs
from cronctl.jobs.job import LiveJob
from cronctl.jobs.tree import Json, get
from cronctl.render.terminal import Cell, Paint, compact, plain, table
from cronctl.schedule.instants import utc_time
from cronctl.schedule.words import describe, when
from cronctl.system.files import short_path

if TYPE_CHECKING:
    from cronctl.project.editing import FileChange

_STATUS_COLOURS = {"ok": "green", "error": "red", "skipped": "yellow"}


def time_json(ms: int | None) -> str | None:
    return utc_time(ms) if ms else None


def job_json(job: LiveJob, now: int, tz: str | None) -> Json:
    return {
        "id": job.mark.id if job.mark else job.id,
        "liveId": job.id,
        "name": job.name,
        "project": job.mark.project if job.mark else None,
        "enabled": job.active,
        "stopped": job.stopped,
        "problem": job.nonsense or None,
        "schedule": job.definition.get("schedule"),
        "scheduleWords": describe(job.definition["schedule"], tz) if job.definition else None,
        "kind": get(job.definition, ("payload", "kind")),
        "nextRun": time_json(job.next_run(now)),
        "lastRun": time_json(job.number("lastRunAtMs")),
        "lastStatus": job.last_status or None,
    }


def job_table(jobs: Sequence[LiveJob], project: str, now: int, tz: str | None, paint: Paint) -> list[str]:
    rows: list[list[Cell]] = []
    for job in jobs:
        due, status = job.next_run(now), job.last_status
        state = "broken" if job.nonsense else "stopped" if job.stopped else "disabled" if not job.active else "-"
        owner = "" if not project or job.belongs_to(project) else " *"
        words = describe(job.definition["schedule"], tz) if job.definition else job.nonsense
        words = words.replace(f" ({tz})", "").replace(f" {tz}", "")
        rows.append(
            [
                job.label + owner,
                words,
                when(due, now, tz) if due else (state, "dim"),
                (status or "-", _STATUS_COLOURS.get(status)),
            ]
        )
    lines = table(("JOB", "SCHEDULE", "NEXT", "LAST"), rows, paint, (0, 1))
    return lines + (
        [paint("* not managed by this project", "dim")] if any(str(row[0]).endswith(" *") for row in rows) else []
    )


def run_table(
    found: Sequence[runs.Run], labels: Mapping[str, str], now: int, tz: str | None, paint: Paint
) -> list[str]:
    rows: list[list[Cell]] = []
    for run in found:
        status, job_id, problem = str(run.get("status")), str(run.get("jobId")), runs.failure(run)
        said = problem or str(run.get("summary") or run.get("error") or "")
        rows.append(
            [
                when(runs.started(run), now, tz),
                labels.get(job_id, job_id),
                (status, "red" if problem else _STATUS_COLOURS.get(status)),
                runs.took(run),
                compact(used) if (used := runs.tokens(run)) else "",
                " ".join(said[:300].split()),
            ]
        )
    return table(("STARTED", "JOB", "STATUS", "TOOK", "TOKENS", "RESULT"), rows, paint, (1, 5))


def run_text(run: runs.Run, paint: Paint) -> Iterator[str]:
    status = str(run.get("status"))
    delivered = ", delivered" if run.get("delivered") else ""
    yield f"{paint(plain(status), _STATUS_COLOURS.get(status))} in {runs.took(run)}{delivered}"
    for text in (run.get("summary"), runs.failure(run) or run.get("error")):
        yield from (f"  {plain(line)}" for line in str(text or "").expandtabs().splitlines())


def run_texts(
    found: Sequence[runs.Run], labels: Mapping[str, str], now: int, tz: str | None, paint: Paint
) -> list[str]:
    lines = []
    for run in found:
        head, *body = run_text(run, paint)
        job_id = str(run.get("jobId"))
        lines += [f"{when(runs.started(run), now, tz)}  {plain(labels.get(job_id, job_id))}  {head}", *body]
    return lines


def file_diffs(changes: Iterable["FileChange"], paint: Paint) -> Iterator[str]:
    for change in changes:
        verb = "created" if change.before is None else "removed" if change.after is None else "changed"
        yield paint(f"{verb} {plain(short_path(change.path))}", "bold")
        if change.after is None:
            continue
        for line in list(
            difflib.unified_diff((change.before or "").splitlines(), change.after.splitlines(), n=0, lineterm="")
        )[2:]:
            if not line.startswith(("@@", "+# yaml-language-server")):
                yield paint(f"  {line[0]} {plain(line[1:])}", "green" if line[0] == "+" else "red")
