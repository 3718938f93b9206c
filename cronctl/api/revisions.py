"""Plans that involve another point in time: a git revision, a saved plan, the last apply."""

from cronctl.api.deploy import Proposal, plan, propose, within_policy
from cronctl.api.workspace import Workspace
from cronctl.jobs.job import Job, LiveJob
from cronctl.jobs.mark import Mark
from cronctl.jobs.normal import digest, fingerprint
from cronctl.jobs.problems import CronctlError, InvalidFiles, plural
from cronctl.plan.planner import make_plan
from cronctl.plan.saved import SavedPlan, approvals, narrowed
from cronctl.project import git
from cronctl.project.config import FILE_NAME, load_config
from cronctl.project.load import load_project
from cronctl.reconcile.rollback import last_apply, undoing


def plan_against(workspace: Workspace, revision: str) -> Proposal:
    """The working tree against a commit, as if that commit were live. It needs no target and no secret."""
    config, jobs, now = workspace.config, workspace.jobs, workspace.clock()
    try:
        commit = git.commit_at(config.root, revision)
    except git.GitError as error:
        raise CronctlError(
            f"cannot find the revision {revision}: {error}", "in CI, check out with fetch-depth: 0"
        ) from None
    live = [
        LiveJob(
            job.id,
            job.definition["name"],
            {"id": job.id, "createdAtMs": now},
            {},
            Mark(config.name, job.id, digest(job.definition)),
            job.definition,
        )
        for job in _jobs_at(workspace, commit)
    ]
    against = f"{revision} ({commit.sha[:7]})" if not commit.sha.startswith(revision) else commit.sha[:7]
    return within_policy(Proposal(workspace, make_plan(jobs, live, config.name, now), now, None, against))


def _jobs_at(workspace: Workspace, commit: git.Commit) -> list[Job]:
    """A change that repairs a broken revision still needs its plan."""
    with git.exported(workspace.config.root, commit) as export:
        if not ((root := export.root) / FILE_NAME).exists():
            return []
        try:
            base = load_project(load_config(root, workspace.config.env, workspace.environ))
        except CronctlError as error:
            cause = f"its {FILE_NAME} is invalid" if isinstance(error, InvalidFiles) else error
            workspace.say(f"every job shows as new, because the base cannot be read: {cause}")
            return []
    if export.hides_jobs(base.config.job_folders):
        workspace.say("jobs in a git submodule cannot be read from the base, and show as new")
    if base.errors:
        workspace.say(f"the base has {plural(len(base.errors), 'error')}; jobs that were invalid there show as new")
    if base.config.name != workspace.config.name:
        workspace.say(f"the project was named {base.config.name}; applying will need --take-over {base.config.name}")
    if base.config.settings.get("target") != workspace.config.settings.get("target"):
        workspace.say("the target changes: every job is created on the new one, and goes on running on the old one")
    return base.jobs


def saved(proposal: Proposal, take_over: str | None) -> SavedPlan:
    workspace = proposal.workspace
    chosen = {"env": workspace.config.env, "takeOver": take_over, **workspace.overrides}
    options = {name: value for name, value in chosen.items() if value}
    target = workspace.target
    return SavedPlan(
        workspace.config.name, target.label, fingerprint(target.identity), options, approvals(proposal.plan)
    )


def resumed(workspace: Workspace, earlier: SavedPlan) -> Proposal:
    if (earlier.project, earlier.target_id) != (workspace.config.name, fingerprint(workspace.target.identity)):
        here = f"{workspace.config.name} on {workspace.target.label}"
        cause = f"the plan is for {earlier.project} on {earlier.target}, not {here}"
        raise CronctlError(cause, "nothing was written; plan again")
    proposal = plan(
        workspace, take_over=earlier.options.get("takeOver"), only={change.id for change in earlier.changes}
    )
    return Proposal(
        workspace, narrowed(proposal.plan, earlier.changes), proposal.now, proposal.replan, proposal.against
    )


def plan_rollback(workspace: Workspace) -> Proposal:
    record = last_apply(workspace.records, workspace.target.label)
    proposal = propose(workspace, undoing(record, keeps_runtime=workspace.target.keeps_runtime))
    proposal.rollback, proposal.commit = True, git.Commit(**record["commit"]) if record["commit"] else None
    return proposal
