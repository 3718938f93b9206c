import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, Any

from typer import Argument, Option

from cronctl.api import deploy
from cronctl.api.checks import run_cap_problems
from cronctl.api.workspace import Workspace
from cronctl.cli import options, output
from cronctl.cli.options import AllowMassDelete, Env, Folder, Format, GatewayUrl, Store, job_ids
from cronctl.cli.progress import Meter
from cronctl.jobs.normal import one_shot_time
from cronctl.jobs.problems import CronctlError
from cronctl.project import editing
from cronctl.project.editing import FileChange
from cronctl.project.flags import Settings
from cronctl.project.resolve import JobFile
from cronctl.render.jobs import file_diffs
from cronctl.render.terminal import to_json
from cronctl.system.files import from_os, short_path

Jobs = Annotated[
    list[str] | None, Argument(autocompletion=job_ids, help="Ids, file stems or unique names.", show_default=False)
]
Where = Annotated[
    list[str] | None,
    Option("--where", metavar="FIELD=VALUE", help="Jobs whose field has this value; * matches anything."),
]
Apply = Annotated[bool, Option("--apply", help="Then apply just these jobs, as apply --yes would.")]

_FIELD_FLAGS: dict[str, tuple[type, str, str]] = {
    "name": (str, "--name", "The job's name."),
    "description": (str, "--description", "A note for people."),
    "cron": (str, "--cron", "A cron expression."),
    "every": (str, "--every", "An interval, such as 30m."),
    "at": (str, "--at", "One run: an ISO time, or a delay such as 20m."),
    "tz": (str, "--tz", "The IANA zone of --cron or --at."),
    "stagger": (str, "--stagger", "Spread cron runs over this long."),
    "exact": (bool, "--exact", "No stagger."),
    "session": (str, "--session", "main, isolated or session:NAME."),
    "message": (str, "--message", "The prompt of an agent turn."),
    "system_event": (str, "--system-event", "An event for the main session."),
    "command": (str, "--command", "A shell command."),
    "wake": (str, "--wake", "now or next-heartbeat."),
    "model": (str, "--model", "provider/model."),
    "thinking": (str, "--thinking", "The thinking level."),
    "timeout_seconds": (int, "--timeout-seconds", "The longest a run may take."),
    "agent": (str, "--agent", "The agent's id."),
    "announce": (bool, "--announce/--no-deliver", "Send the result to a chat, or nowhere."),
    "channel": (str, "--channel", "The chat channel."),
    "to": (str, "--to", "The recipient."),
    "delete_after_run": (bool, "--delete-after-run/--keep-after-run", "What becomes of a one-shot that succeeded."),
    "enable": (bool, "--enable/--disable", "Switch the job on or off."),
}


def _with_field_flags(command: Callable[..., int]) -> Callable[..., int]:
    """Typer reads a command's options from its signature; these become the command's `**flags`."""
    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "flags"]
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, Option(flag, help=text, show_default=False, rich_help_panel="Fields")],
        )
        for name, (kind, flag, text) in _FIELD_FLAGS.items()
    ]
    command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
    return command


def _settings(workspace: Workspace, flags: dict[str, Any]) -> Settings:
    typed = {name: from_os(value) if isinstance(value, str) else value for name, value in flags.items()}
    return Settings.of(typed, workspace.clock(), workspace.config.timezone)


def _not_past(workspace: Workspace, changes: list[FileChange], at: str | None) -> list[FileChange]:
    """Only the whole job says which zone a time is in."""
    for job in editing.check(workspace.project, changes).jobs if at else ():
        if (one_shot_time(job.definition) or 0) <= workspace.clock():
            raise CronctlError(f"--at {at} has already passed", "give a future time, or a delay such as 20m")
    return changes


def _find(workspace: Workspace, wanted: str) -> JobFile:
    try:
        return workspace.project.find(wanted)
    except CronctlError:
        workspace.project.checked()
        with suppress(CronctlError):  # it may be the id that a gateway gave it
            if mark := workspace.find_live(wanted, workspace.target.read()).mark:
                return workspace.project.find(mark.id)
        raise


def _chosen(workspace: Workspace, jobs: Sequence[str] | None, where: Sequence[str] | None) -> list[JobFile]:
    if not jobs and not where:
        raise CronctlError("no job was named", "give one or more jobs, or --where FIELD=VALUE")
    files = list({file.job.id: file for file in (_find(workspace, from_os(job)) for job in jobs or ())}.values())
    if where:
        matching = editing.select(workspace.project.checked(), where)
        named = {file.job.id for file in files}
        files = [file for file in matching if not jobs or file.job.id in named]
    if not files:
        raise CronctlError("no job matches", "cronctl list shows the jobs")
    return files


def _write(workspace: Workspace, changes: list[FileChange], form: str, **more: object) -> None:
    project, now = workspace.project, workspace.clock()
    with Meter("Writing"):
        changed = editing.check(project, changes)
        over = run_cap_problems(project.config, now, editing.texts_of(project, changes))
        if over and not run_cap_problems(project.config, now):
            raise editing.unchanged_because(over)
        editing.write(project, changes)
    if form == "json":
        print(
            to_json({"files": [{"id": change.job_id, "file": short_path(change.path)} for change in changes], **more})
        )
    elif form == "text":
        shown = editing.masked(changes, [*changed.jobs, *project.jobs])
        output.lines(file_diffs(shown, output.paint()) if changes else ["No file changed."])
    output.problems(changed.warnings(now))


def _finish(
    workspace: Workspace,
    changes: list[FileChange],
    ids: set[str],
    form: str,
    *,
    apply: bool,
    allow_mass_delete: bool = False,
) -> int:
    if not apply:
        _write(workspace, changes, form)
        if changes:
            output.note("not live yet: run cronctl apply, or commit it for sync")
        return 0
    from cronctl.cli.deploy import Consent, carry_out

    _write(workspace, changes, "quiet" if form == "json" else form)
    with workspace.on(workspace.config) as fresh:
        with Meter("Planning"):
            proposal = deploy.plan(fresh, only=ids)
        return carry_out(proposal, Consent(True, allow_mass_delete=allow_mass_delete), form)


@_with_field_flags
def add_command(
    apply: Apply = False,
    form: Format = "text",
    folder: Folder = ".",
    env: Env = None,
    store: Store = None,
    gateway: GatewayUrl = None,
    **flags: Any,
) -> int:
    """Write a new job file, from openclaw cron add's flags."""
    with options.workspace(folder, env, store, gateway) as workspace:
        change = editing.added(workspace.project, _settings(workspace, flags))
        return _finish(workspace, _not_past(workspace, [change], flags["at"]), {change.job_id}, form, apply=apply)


@_with_field_flags
def edit_command(
    jobs: Jobs = None,
    where: Where = None,
    apply: Apply = False,
    form: Format = "text",
    folder: Folder = ".",
    env: Env = None,
    store: Store = None,
    gateway: GatewayUrl = None,
    **flags: Any,
) -> int:
    """Change job files, keeping their comments and layout. An empty value removes a field."""
    with options.workspace(folder, env, store, gateway) as workspace:
        with Meter("Editing"):
            files = _chosen(workspace, jobs, where)
            settings = _settings(workspace, flags)
            if not settings.values:
                raise CronctlError("no change was asked for", "cronctl edit --help lists the fields")
            changes = _not_past(workspace, editing.edited(workspace.project, files, settings), flags["at"])
        return _finish(workspace, changes, {file.job.id for file in files}, form, apply=apply)


def rm_command(
    jobs: Jobs = None,
    where: Where = None,
    past: Annotated[bool, Option("--past", help="One-shots whose time has passed.")] = False,
    apply: Apply = False,
    allow_mass_delete: AllowMassDelete = False,
    form: Format = "text",
    folder: Folder = ".",
    env: Env = None,
    store: Store = None,
    gateway: GatewayUrl = None,
) -> int:
    """Delete job files."""
    with options.workspace(folder, env, store, gateway) as workspace:
        files = workspace.project.files if past and not (jobs or where) else _chosen(workspace, jobs, where)
        changes = editing.removed(_spent(workspace, files) if past else files)
        return _finish(
            workspace,
            changes,
            {change.job_id for change in changes},
            form,
            apply=apply,
            allow_mass_delete=allow_mass_delete,
        )


def _spent(workspace: Workspace, files: list[JobFile]) -> list[JobFile]:
    """A reminder that is overdue, because the machine was asleep, is still to run."""
    now = workspace.clock()
    past = [file for file in files if (one_shot_time(file.job.definition) or now + 1) <= now]
    try:
        waiting = {job.label for job in workspace.target.read() if job.mark and job.active} if past else set()
    except CronctlError as error:
        output.warn(f"could not check whether they have run: {error}")
        return past
    for file in past:
        if file.job.id in waiting:
            output.note(f"kept {file.job.id}: it is still waiting to run")
    return [file for file in past if file.job.id not in waiting]


def pull_command(
    jobs: Jobs = None,
    form: Format = "text",
    folder: Folder = ".",
    env: Env = None,
    store: Store = None,
    gateway: GatewayUrl = None,
) -> int:
    """Write live edits back into the job files. Exits 1 if any had to be left."""
    from cronctl.reconcile.pulling import pull

    with options.working("Reading", options.workspace(folder, env, store, gateway)) as workspace:
        named = {_find(workspace, from_os(job)).job.id for job in jobs or ()}
        plan = deploy.planner(workspace)(workspace.read(), workspace.clock())
        pulled = pull(workspace.project, plan, named, workspace.environ)
    _write(
        workspace,
        pulled.changes,
        form,
        left=[{"id": job_id, "reason": reason} for job_id, reason in pulled.left],
        variables=pulled.variables,
    )
    if pulled.variables:
        output.variables_to_set(pulled.variables)
    for job_id, reason in pulled.left:
        output.warn(f"{job_id}: not pulled: {reason}")
    return bool(pulled.left)
