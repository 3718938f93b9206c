from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cronctl.api import observing
from cronctl.cli import options, output
from cronctl.cli.options import Env, Folder, Format, GatewayUrl, Store, job_ids
from cronctl.render import jobs as render
from cronctl.render.terminal import plain, to_json


def list_command(
    form: Format = "text", folder: Folder = ".", env: Env = None, store: Store = None, gateway: GatewayUrl = None
) -> int:
    """List the live jobs, disabled and unmanaged ones too."""
    with options.working("Reading", options.workspace(folder, env, store, gateway, optional=True)) as workspace:
        live, now, config = workspace.read(), workspace.clock(), workspace.config
    if form == "json":
        print(
            to_json(
                {"target": workspace.target.label, "jobs": [render.job_json(job, now, config.timezone) for job in live]}
            )
        )
    elif live:
        output.lines(render.job_table(live, config.name, now, config.timezone, output.paint()))
    else:
        print(f"No jobs on {plain(workspace.target.label)}.")
    return 0


def status_command(
    everything: Annotated[bool, Option("--all", help="Show every job, not just a screenful.")] = False,
    form: Format = "text",
    folder: Folder = ".",
    env: Env = None,
    store: Store = None,
    gateway: GatewayUrl = None,
) -> int:
    """Is everything working? Exits 1 when something needs attention."""
    from cronctl.render.status import as_json, as_text

    with options.working("Reading", options.workspace(folder, env, store, gateway, optional=True)) as workspace:
        status = observing.status(workspace)
    output.lines([as_json(status)] if form == "json" else as_text(status, output.paint(), everything=everything))
    return status.needs_attention


def report_command(
    out: Annotated[str, Option("--out", metavar="FILE", help="Where to write the page.")] = "cronctl-report.html",
    form: Format = "text",
    folder: Folder = ".",
    env: Env = None,
    store: Store = None,
    gateway: GatewayUrl = None,
) -> int:
    """Write one HTML page: the week, run history, tokens and failures."""
    from cronctl.render.report import DEPTH, as_html

    with options.working("Reading", options.workspace(folder, env, store, gateway, optional=True)) as workspace:
        status = observing.status(workspace, DEPTH)
        Path(out).write_bytes(as_html(status, workspace.redact_for(health.job for health in status.jobs)).encode())
    print(to_json({"file": out}) if form == "json" else f"wrote {plain(out)}")
    return 0


def runs_command(
    job: Annotated[
        str | None, Option("--id", metavar="JOB", autocompletion=job_ids, help="One job; main for the main session.")
    ] = None,
    limit: Annotated[int, Option("--limit", min=1, max=10**9, metavar="N", help="How many runs.")] = 20,
    full: Annotated[bool, Option("--full", help="Show each reply or error whole.")] = False,
    form: Format = "text",
    folder: Folder = ".",
    env: Env = None,
    store: Store = None,
    gateway: GatewayUrl = None,
) -> int:
    """Show recent runs, newest first."""
    with options.working("Reading", options.workspace(folder, env, store, gateway, optional=True)) as workspace:
        found, labels = observing.recent_runs(workspace, job, limit)
    if form == "json":
        print(to_json({"runs": found}))
    elif found:
        show = render.run_texts if full else render.run_table
        output.lines(show(found, labels, workspace.clock(), workspace.config.timezone, output.paint()))
    else:
        print("No runs yet.")
    return 0


def next_command(
    what: Annotated[
        str, Argument(metavar="JOB_OR_EXPR", autocompletion=job_ids, help="A job, or a quoted cron expression.")
    ],
    tz: Annotated[
        str | None, Option("--tz", metavar="ZONE", help="The expression's zone, and the one to show times in.")
    ] = None,
    after: Annotated[str | None, Option("--after", metavar="ISO", help="Start from this time, not now.")] = None,
    count: Annotated[int, Option("--count", min=1, max=100_000, metavar="N", help="How many times.")] = 5,
    form: Format = "text",
    folder: Folder = ".",
    env: Env = None,
) -> int:
    """Show a schedule in words, and its coming run times."""
    from cronctl.schedule.instants import parse_instant, utc_time
    from cronctl.schedule.slots import slots_of, upcoming
    from cronctl.schedule.words import describe
    from cronctl.schedule.zones import local, zone

    with options.workspace(folder, env, optional=True) as workspace:
        schedule, enabled = observing.schedule_of(workspace, what, tz)
    where = zone(tz or schedule.get("tz") or workspace.config.timezone)
    start = parse_instant(after, str(where)) if after else workspace.clock()
    times, words = upcoming(slots_of(schedule, None, start), start, count), describe(schedule, str(where))
    if not enabled:
        output.note("the job is disabled, so it will not run at these times")
    if form == "json":
        print(to_json({"schedule": words, "zone": str(where), "enabled": enabled, "times": list(map(utc_time, times))}))
    else:
        output.lines(
            [plain(words), *(f"  {local(at, where):%a %Y-%m-%d %H:%M:%S %Z}  {utc_time(at)}" for at in times)]
            + ["  no coming runs"] * (not times)
        )
    return 0
