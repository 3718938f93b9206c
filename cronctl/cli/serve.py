import os
import sys
import threading
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from cronctl.api import running
from cronctl.api.workspace import Workspace
from cronctl.cli import logs, options, output
from cronctl.cli.options import Env, Folder, Format, GatewayUrl, Store, job_ids
from cronctl.cli.progress import Meter
from cronctl.jobs.runs import failure
from cronctl.render.terminal import to_json
from cronctl.schedule.durations import parse_duration

LogFormat = Annotated[Literal["text", "json"], Option("--log-format", "--format", help="How to write the log.")]
Interval = Annotated[
    str | None, Option("--interval", metavar="DURATION", help="How often to fetch. Default: sync.every, or 1m.")
]


def _seconds_between_syncs(workspace: Workspace, interval: str | None) -> float:
    return (
        parse_duration(
            f"{interval}s"
            if interval and interval.replace(".", "").isdigit()
            else interval or workspace.config.setting("sync", "every")
        )
        / 1000
    )


def serve_command(
    sync: Annotated[bool, Option("--sync", help="Also keep the jobs in step with git, as sync --watch does.")] = False,
    interval: Interval = None,
    print_service: Annotated[
        bool, Option("--print-service", help="Print a systemd or launchd unit for this command.")
    ] = False,
    metrics_port: Annotated[
        int | None,
        Option("--metrics-port", min=1, max=65535, metavar="PORT", help="Serve /healthz and /metrics on 127.0.0.1."),
    ] = None,
    log_format: LogFormat = "text",
    folder: Folder = ".",
    env: Env = None,
    store: Store = None,
) -> int:
    """Run the scheduler, or with a Temporal target a worker, until stopped."""
    with options.workspace(folder, env, store, optional=bool(store) and not sync) as workspace:
        if print_service:
            flags = {
                "--env": env,
                "--store": workspace.overrides.get("store"),
                "--interval": interval,
                "--metrics-port": metrics_port,
                "--log-format": log_format,
            }
            print(
                _service(
                    workspace, ["--sync"] * sync + [str(part) for flag in flags.items() if flag[1] for part in flag]
                )
            )
            return 0
        logs.start(log_format)
        if not sync:
            running.serve(workspace, metrics_port)
            return 0
        from cronctl.api.syncing import Syncer

        stop = threading.Event()
        watcher = threading.Thread(
            target=Syncer(workspace).watch, args=(_seconds_between_syncs(workspace, interval), stop), daemon=True
        )
        try:
            running.serve(workspace, metrics_port, watcher.start)
        finally:
            stop.set()
        watcher.join(10)
    return 0


def _service(workspace: Workspace, flags: list[str]) -> str:
    from cronctl.project.scaffold import slug
    from cronctl.render.service import launchd_agent, systemd_unit

    config = workspace.config
    name = "-".join(["cronctl", slug(f"{config.name} {config.env or ''}".encode("ascii", "ignore").decode(), "jobs")])
    command = [sys.executable, "-m", "cronctl", "serve", "-C", str(config.root), *flags]
    stop_seconds = parse_duration(config.setting("runtime", "drain")) // 1000 + 15
    write = launchd_agent if sys.platform == "darwin" else systemd_unit
    return write(
        name,
        command,
        Path.home() / ".config" / "cronctl" / f"{name}.env",
        os.environ.get("PATH", os.defpath),
        stop_seconds,
    )


def sync_command(
    watch: Annotated[bool, Option("--watch", help="Keep going until stopped.")] = False,
    interval: Interval = None,
    remote: Annotated[str | None, Option("--remote", metavar="NAME", help="Default: sync.remote, or origin.")] = None,
    branch: Annotated[
        str | None, Option("--branch", metavar="NAME", help="Default: sync.branch, or the one checked out.")
    ] = None,
    log_format: LogFormat = "text",
    folder: Folder = ".",
    env: Env = None,
    store: Store = None,
    gateway: GatewayUrl = None,
) -> int:
    """Fetch a git branch, validate it and apply it. Your working tree is not touched."""
    from cronctl.api.syncing import Syncer

    workspace = options.workspace(folder, env, store, gateway)
    syncer = Syncer(workspace, remote, branch)
    logs.start(log_format)
    if watch:
        from cronctl.system.processes import stop_signals

        stop = threading.Event()
        with stop_signals(stop.set):
            syncer.watch(_seconds_between_syncs(workspace, interval), stop)
        return 0
    with Meter("Syncing"):
        result = syncer.once()
    if log_format == "json":
        print(
            to_json(
                {
                    "commit": result.commit and result.commit.sha,
                    "applied": result.done,
                    "held": result.held,
                    "problems": list(result.troubles.values()),
                }
            )
        )
    return result.failed


def run_command(
    job: Annotated[str, Argument(autocompletion=job_ids, help="An id, a file's stem or a unique name.")],
    due: Annotated[bool, Option("--due", help="Only if it is due; this then is its scheduled run.")] = False,
    form: Format = "text",
    folder: Folder = ".",
    env: Env = None,
    store: Store = None,
    gateway: GatewayUrl = None,
) -> int:
    """Run a live job now and wait for it. Its schedule does not move."""
    from cronctl.render.jobs import run_text

    with options.working("Running", options.workspace(folder, env, store, gateway, optional=True)) as workspace:
        run = running.run_now(workspace, job, only_if_due=due)
    if form == "json":
        print(to_json({"ran": run is not None, "run": run}))
    else:
        output.lines(run_text(run, output.paint()) if run else ["Not due, so not run."])
    if run and run.get("status") == "ok" and failure(run):
        output.warn("the run succeeded, but its reply was not delivered")
    return int(run is not None and run.get("status") != "ok")
