"""Plan and apply, wired to a workspace."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from cronctl.api.workspace import Workspace
from cronctl.jobs.job import LiveJob, uses_agent
from cronctl.jobs.problems import CronctlError, InvalidFiles
from cronctl.jobs.tree import get
from cronctl.plan.changes import Plan
from cronctl.plan.planner import make_plan

if TYPE_CHECKING:
    from cronctl.plan.forecast import Forecast
    from cronctl.plan.summary import Entry, Summary
    from cronctl.project.git import Commit
    from cronctl.reconcile.apply import Applied, Replan
    from cronctl.targets.base import Progress


class Proposal:
    """A plan, with what is needed to show it and to carry it out."""

    def __init__(self, workspace: Workspace, plan: Plan, now: int, replan: "Replan | None", against: str) -> None:
        self.workspace, self.plan, self.now, self.replan, self.against = workspace, plan, now, replan, against
        self.commit: Commit | None = None
        self.rollback = False

    @property
    def changes(self) -> "list[Entry]":
        """Each has `id`, `action`, `drift` and `fields`. Secrets are masked."""
        return self.summary.entries

    @cached_property
    def forecast(self) -> "Forecast":
        from cronctl.plan.forecast import forecast, usage_of

        live = [pair.live for pair in self.plan.pairs] + [change.live for change in self.plan.changes if not change.job]
        ran = [job for job in live if job and uses_agent(job.definition)] if self.replan else []
        usage = {job.id: used for job in ran if (used := usage_of(self.workspace.target.history(job.id)))}
        return forecast(self.plan, self.now, usage, self.workspace.config.settings.get("prices") or {})

    @cached_property
    def summary(self) -> "Summary":
        from cronctl.plan.summary import Summary, entry, notes

        workspace, plan, config = self.workspace, self.plan, self.workspace.config
        unscheduled = self.replan and any(pair.live is None for pair in plan.past)
        never = workspace.records.never_scheduled(plan) if unscheduled else ()
        edited = {change.id for change in plan.changes if change.action in ("create", "update") and not self.rollback}
        files = [file for file in workspace.project.files if file.job.id in edited] if edited else []
        redact = workspace.redact_for(
            [change.live for change in plan.changes if change.action == "update" and self.replan]
        )
        return Summary(
            config.name + (f" ({config.env})" if config.env else ""),
            self.against,
            self.now,
            [entry(change, self.now, config.timezone, redact) for change in plan.changes],
            len(plan.unchanged),
            list(notes(plan, self.now, never)),
            self.forecast if plan.changes else None,
            config.setting("currency"),
            workspace.project.warnings(self.now, files) if files else (),
        )


def propose(workspace: Workspace, replan: "Replan") -> Proposal:
    target = workspace.target
    live, now = workspace.read(), workspace.clock()
    plan = replan(live, now)
    if refusals := [f"{change.id}: {reason}" for change in plan.changes for reason in target.refusals(change)]:
        raise CronctlError(workspace.redact("\n".join(refusals)), "nothing was written")
    return Proposal(workspace, plan, now, replan, target.label)


def planner(workspace: Workspace, take_over: str | None = None, only: Collection[str] | None = None) -> "Replan":
    target = workspace.target
    jobs = workspace.bound_jobs() if target.binds_env else workspace.jobs

    def replan(live: Sequence[LiveJob], now: int) -> Plan:
        whole = make_plan(
            jobs, live, workspace.config.name, now, keeps_runtime=target.keeps_runtime, take_over=take_over
        )
        if only is None:
            return whole
        changes = [change for change in whole.changes if change.id in only]
        return whole._replace(changes=changes, deferred=[change for change in whole.changes if change.id not in only])

    return replan


def plan(workspace: Workspace, *, take_over: str | None = None, only: Collection[str] | None = None) -> Proposal:
    """What `apply` would do. Writes nothing. `only` limits it to the jobs with these ids."""
    workspace.project.checked()
    proposal = propose(workspace, planner(workspace, take_over, only))
    missing = workspace.config.missing_folders()
    if missing and proposal.plan.pairs and proposal.plan.count("delete"):
        hint = "check the spelling; if it is meant to go, take it out of jobs in cronctl.yaml"
        raise CronctlError(f"there is no folder {', '.join(missing)}, and jobs would be deleted", hint)
    return within_policy(proposal)


def within_policy(proposal: Proposal) -> Proposal:
    config = proposal.workspace.config
    if any(get(config.settings, ("policy", cap)) is not None for cap in ("maxRunsPer30Days", "maxTokensPer30Days")):
        from cronctl.project.policy import check_totals

        if problems := check_totals(config, proposal.forecast.after.agent_runs, proposal.forecast.after.tokens):
            raise InvalidFiles(problems)
    return proposal


def apply(
    proposal: Proposal,
    *,
    overwrite_drift: bool = False,
    allow_mass_delete: bool = False,
    progress: "Progress | None" = None,
) -> "Applied":
    """Carry out a plan, unless it has gone stale. Drifted jobs are left, and returned in `held`, unless overwritten."""
    from cronctl.plan.saved import approvals
    from cronctl.project.git import working_commit
    from cronctl.reconcile.apply import Guards, Origin, apply_plan

    workspace = proposal.workspace
    if proposal.replan is None:
        raise CronctlError("a comparison with a git revision cannot be applied", "plan against the target")
    commit = proposal.commit or (
        working_commit(workspace.config.root) if proposal.plan.changes and not proposal.rollback else None
    )
    return apply_plan(
        workspace.target,
        proposal.replan,
        approvals(proposal.plan),
        records=workspace.records,
        clock=workspace.clock,
        guards=Guards(overwrite_drift, allow_mass_delete or proposal.rollback),
        origin=Origin(commit, proposal.rollback),
        progress=progress,
    )
