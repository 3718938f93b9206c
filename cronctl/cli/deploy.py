import sys
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from typer import Argument, Option

from cronctl.api import deploy
from cronctl.api.deploy import Proposal
from cronctl.cli import options, output
from cronctl.cli.options import AllowMassDelete, Env, Folder, Format, GatewayUrl, OverwriteDrift, Store, Yes
from cronctl.cli.progress import Meter
from cronctl.jobs.problems import CronctlError, plural
from cronctl.render import plan as render
from cronctl.render.terminal import some

TakeOver = Annotated[
    str | None, Option("--take-over", metavar="PROJECT", help="Take over that project's jobs with our ids.")
]


def plan_command(
    out: Annotated[str | None, Option("--out", metavar="FILE", help="Save the plan, for apply FILE.")] = None,
    base: Annotated[
        str | None, Option("--base", metavar="REF", help="Compare with a git revision instead of the target.")
    ] = None,
    detailed_exitcode: Annotated[bool, Option("--detailed-exitcode", help="Exit 2 when there are changes.")] = False,
    take_over: TakeOver = None,
    form: Annotated[Literal["text", "json", "markdown"], Option("--format", help="How to print the result.")] = "text",
    folder: Folder = ".",
    env: Env = None,
    store: Store = None,
    gateway: GatewayUrl = None,
) -> int:
    """Show what apply would do. Writes nothing to the target."""
    if base is not None and (out or store or gateway):
        raise CronctlError("--base compares with git, so it cannot be used with --out, --store or --gateway")
    remarks: list[str] = []
    with options.working("Planning", options.workspace(folder, env, store, gateway)) as workspace:
        workspace.say = remarks.append if form == "markdown" else workspace.say
        if base is None:
            proposal = deploy.plan(workspace, take_over=take_over)
        else:
            from cronctl.api.revisions import plan_against

            proposal = plan_against(workspace, base)
        summary = proposal.summary
    if out:
        from cronctl.api.revisions import saved

        saved(proposal, take_over).write(Path(out))
    if form == "markdown":
        from cronctl.render.markdown import as_markdown

        print(as_markdown(summary, remarks))
    elif form == "json":
        print(render.as_json(summary))
    else:
        _show(proposal)
    return output.CHANGES if detailed_exitcode and summary.entries else 0


def _show(proposal: Proposal, *, aside: bool = False) -> None:
    stream = sys.stderr if aside else sys.stdout
    output.problems(proposal.summary.warnings)
    print(render.as_text(proposal.summary, output.paint(stream)), file=stream)


class Consent(NamedTuple):
    given: bool
    """Beforehand, by --yes or a saved plan."""
    overwrite_drift: bool = False
    allow_mass_delete: bool = False


def carry_out(proposal: Proposal, consent: Consent, form: str = "text") -> int:
    """Show, ask, apply, report."""
    from cronctl.reconcile.apply import Guards, check_deletes

    changes = proposal.plan.changes
    with Meter("Planning"):
        summary = proposal.summary
    if form == "text" or (changes and not consent.given):
        _show(proposal, aside=form != "text")
    if changes:
        check_deletes(proposal.plan, Guards(allow_mass_delete=consent.allow_mass_delete or proposal.rollback))
        if other := proposal.workspace.records.other_target():
            output.warn(f"the last apply of this project went to {other}; any jobs there go on running")
        if not consent.given:
            _ask(proposal)
    with Meter("Applying", len(changes)) as meter:
        overwrite = consent.overwrite_drift or not consent.given
        applied = deploy.apply(
            proposal, overwrite_drift=overwrite, allow_mass_delete=consent.allow_mass_delete, progress=meter
        )
    held = [change.id for change in applied.held]
    if form == "json":
        print(
            render.as_json(summary, applied=[change.id for change in applied.done], held=held, tooLate=applied.too_late)
        )
    elif changes:
        print(f"Applied {plural(len(applied.done), 'change')}.")
    if applied.done and proposal.workspace.target.scheduler() is None:
        output.note("no scheduler is running, so no job will run until cronctl serve or the gateway is started")
    if applied.too_late:
        output.error(f"not scheduled, because the time passed meanwhile: {some(applied.too_late)}")
    if held:
        output.error(
            f"left as they are, because they were edited live: {some(held, 50)}",
            "keep them with cronctl pull (import, if the file is gone), or apply with --overwrite-drift",
        )
    return int(bool(held or applied.too_late))


def _ask(proposal: Proposal) -> None:
    if not sys.stdin.isatty():
        raise CronctlError("there is no terminal to ask on, so nothing was written", "add --yes, or apply a saved plan")
    drifted = sum(change.drift for change in proposal.plan.changes)
    sys.stdout.flush()
    overwriting = f", overwriting live edits to {plural(drifted, 'job')}" if drifted else ""
    print(f"\nApply{overwriting}? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise CronctlError("cancelled; nothing was written")


def apply_command(
    file: Annotated[str | None, Argument(help="A plan saved by plan --out.", show_default=False)] = None,
    yes: Yes = False,
    overwrite_drift: OverwriteDrift = False,
    allow_mass_delete: AllowMassDelete = False,
    take_over: TakeOver = None,
    form: Format = "text",
    folder: Folder = ".",
    env: Env = None,
    store: Store = None,
    gateway: GatewayUrl = None,
) -> int:
    """Show the plan, ask, make the changes, and read them back."""
    if file is None:
        with options.workspace(folder, env, store, gateway) as workspace:
            with Meter("Planning"):
                proposal = deploy.plan(workspace, take_over=take_over)
            return carry_out(proposal, Consent(yes, overwrite_drift, allow_mass_delete), form)
    from cronctl.api.revisions import resumed
    from cronctl.plan.saved import read_saved

    earlier = read_saved(Path(file))
    if not (store or gateway):
        store, gateway = earlier.options.get("store"), earlier.options.get("gateway")
    with options.workspace(folder, env or earlier.options.get("env"), store, gateway) as workspace:
        with Meter("Planning"):
            proposal = resumed(workspace, earlier)
        return carry_out(proposal, Consent(True, True, allow_mass_delete), form)


def rollback_command(
    yes: Yes = False,
    overwrite_drift: OverwriteDrift = False,
    form: Format = "text",
    folder: Folder = ".",
    env: Env = None,
    store: Store = None,
    gateway: GatewayUrl = None,
) -> int:
    """Undo the last apply that was made from this machine."""
    from cronctl.api.revisions import plan_rollback

    with options.workspace(folder, env, store, gateway) as workspace:
        with Meter("Planning"):
            proposal = plan_rollback(workspace)
        code = carry_out(proposal, Consent(yes, overwrite_drift), form)
    if not proposal.plan.changes:
        output.note("the definitions are as they were before the last apply; a mark that it added stays")
    else:
        revert = (
            f"git revert {proposal.commit.sha[:7]}" if proposal.commit and not proposal.commit.dirty else "git revert"
        )
        output.note(
            "git still says otherwise, so the next apply undoes this; sync holds until the next commit. "
            f"To make it last: {revert}"
        )
    return code
