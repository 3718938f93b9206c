"""What the scheduler says as it goes. Every line about a job names it."""

import logging
from collections.abc import Iterable

from cronctl.jobs.job import LiveJob
from cronctl.jobs.problems import plural
from cronctl.jobs.runs import Run, failure, took
from cronctl.runtime.services import Services
from cronctl.schedule.instants import utc_time

log = logging.getLogger("cronctl")


def log_run(run: Run) -> None:
    problem = failure(run)
    if run["action"] == "delivery":
        text = problem or "delivered on a later try"
    elif run["status"] == "skipped":
        text = run["error"]
    else:
        text = f"{run['status']} in {took(run)}"
        text += f": {problem}" if problem else ", delivered" if run.get("delivered") else ""
        text += f"; next at {utc_time(run['nextRunAtMs'])}" if problem and "nextRunAtMs" in run else ""
    facts = {key: run[key] for key in ("status", "runId", "durationMs", "deliveryStatus") if key in run}
    log.log(logging.WARNING if problem else logging.INFO, "%s", text, extra={"job": run["jobId"], "facts": facts})


class Announcer:
    """Says what cannot run, and why: at the start, and again only when that changes."""

    def __init__(self, services: Services, label: str) -> None:
        self._services, self._label = services, label
        self._said: set[tuple[str, str]] = set()
        self._count: tuple[int, int] | None = None

    def loaded(self, jobs: Iterable[LiveJob]) -> None:
        jobs = list(jobs)
        if (count := (len(jobs), sum(job.active for job in jobs))) != self._count:
            log.info("serving %s: %s, %d enabled", self._label, plural(count[0], "job"), count[1])
        remarks = {(job.id, remark) for job in jobs if (remark := self._remark(job))}
        for job_id, remark in sorted(remarks - self._said):
            log.warning("%s", remark, extra={"job": job_id})
        self._said, self._count = remarks, count

    def _remark(self, job: LiveJob) -> str:
        if cause := job.nonsense or (job.active and self._services.refusal(job)):
            return f"cannot run: {cause}"
        gap = job.active and self._services.delivery_gap(job)
        return f"its replies cannot be delivered: {gap}" if gap else ""
