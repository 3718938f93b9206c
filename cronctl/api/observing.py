"""`status`, `runs` and `next`: looking, and writing nothing."""

from contextlib import suppress
from itertools import islice

from cronctl.api.workspace import Workspace
from cronctl.jobs.health import Status
from cronctl.jobs.job import Job, LiveJob
from cronctl.jobs.problems import CronctlError, InvalidFiles
from cronctl.jobs.runs import Run
from cronctl.jobs.secrets import UnsetVariables, secret_fields
from cronctl.jobs.tree import Json
from cronctl.plan.forecast import SAMPLE


def status(workspace: Workspace, depth: int = SAMPLE) -> Status:
    from cronctl.project.lint import clones, job_warnings
    from cronctl.reconcile.health import assess

    target, live, now = workspace.target, workspace.read(), workspace.clock()
    drifted, unapplied, problems = _against_git(workspace, live, now) if workspace.in_project else ([], [], [])
    records = workspace.records.newest_first() if workspace.in_project else ()
    jobs = assess(live, target.history, records, now, workspace.redact_for(live), depth)
    loose = [job for job in live if job.active and not job.mark]
    advice = [(job.label, fault.code) for job in loose for fault in job_warnings(job.definition, now)]
    # Managed jobs go first, so that of a pair it is the loose one that is named.
    doubled = clones(Job(job.id, job.definition) for job in sorted(live, key=lambda job: not job.mark) if job.active)
    advice += [(job.label, "clone") for job in loose if job.id in doubled]
    config = workspace.config
    return Status(
        config.name or None,
        target.label,
        now,
        config.timezone,
        target.scheduler(),
        jobs,
        drifted,
        unapplied,
        problems,
        advice,
    )


def _against_git(workspace: Workspace, live: list[LiveJob], now: int) -> tuple[list[str], list[str], list[str]]:
    from cronctl.api.deploy import planner
    from cronctl.plan.planner import has_drifted

    try:
        changes = planner(workspace)(live, now).changes
    except CronctlError as error:
        # The marks alone still tell which jobs were edited live.
        drifted = [job.label for job in live if job.belongs_to(workspace.config.name) and has_drifted(job)]
        if isinstance(error, UnsetVariables):
            workspace.say(f"not compared with git; {error}")
            return drifted, [], []
        return (
            drifted,
            [],
            ["a job file is invalid; run cronctl validate" if isinstance(error, InvalidFiles) else str(error)],
        )
    from cronctl.reconcile.records import was_applied

    applied = workspace.records.jobs() if changes else {}
    gone = [c.id for c in changes if c.job and c.action == "create" and was_applied(c.job, applied)]
    drifted = [change.id for change in changes if change.drift] + [f"{job_id} (deleted)" for job_id in gone]
    return drifted, [c.id for c in changes if not c.drift and c.action != "adopt" and c.id not in gone], []


def recent_runs(workspace: Workspace, wanted: str | None, limit: int) -> tuple[list[Run], dict[str, str]]:
    """The runs, newest first and with secrets masked; and a label for each live id."""
    target, live = workspace.target, workspace.read()
    if wanted is None:
        found = target.latest_runs(limit)
    else:
        try:
            found = list(islice(target.history(workspace.find_live(wanted, live).id), limit))
        except CronctlError:
            # History outlives its job, and a main session has a log of its own.
            logs = (list(islice(target.history(job_id), limit)) for job_id in (wanted, f"@{wanted}"))
            with suppress(CronctlError):
                if found := next(filter(None, logs), []):
                    return workspace.redact.deep(found), {}
            raise
    shown = {run.get("jobId") for run in found}
    hidden = [secret for job in live if job.id in shown for secret in secret_fields(job.definition).values()]
    return workspace.redact_for(live).also(hidden).deep(found), {job.id: job.label for job in live}


def schedule_of(workspace: Workspace, wanted: str, tz: str | None) -> tuple[Json, bool]:
    """The schedule that a `next` argument means, and whether it is switched on."""
    from cronctl.schedule.cron import parse_cron
    from cronctl.schedule.errors import ScheduleError
    from cronctl.schedule.zones import zone

    try:
        parse_cron(wanted)
    except ScheduleError:
        names = {name for file in workspace.project.files for name in file.names}
        if wanted not in names and (not workspace.in_project or len(wanted.split()) > 1 or wanted[:1] in "@*"):
            raise
    else:
        return {
            "kind": "cron",
            "expr": " ".join(wanted.split()),
            "tz": str(zone(tz or workspace.config.timezone)),
        }, True
    if wanted not in names:
        workspace.project.checked()
    job = workspace.project.find(wanted).job
    schedule = job.definition["schedule"]
    if schedule["kind"] == "every" and "anchorMs" not in schedule:
        with suppress(CronctlError):  # until it is applied, it counts from now
            schedule = workspace.find_live(job.id, workspace.target.read()).definition.get("schedule", {}) | schedule
    return ({"tz": str(zone(tz))} if tz and "expr" in schedule else {}) | schedule, job.definition["enabled"]
