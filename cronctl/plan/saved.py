"""A plan saved to a file. It holds digests of what was seen, never a job's content, so it holds no secret."""

import json
from pathlib import Path
from typing import NamedTuple

from cronctl.jobs.normal import digest
from cronctl.jobs.problems import CronctlError
from cronctl.plan.changes import Plan
from cronctl.system.files import encode_json

FORMAT = 1


class StalePlan(CronctlError):
    def __init__(self, ids: list[str]) -> None:
        super().__init__(
            f"the plan is stale: {', '.join(ids)} changed after it was made", "nothing was written; plan again"
        )


class Approval(NamedTuple):
    id: str
    action: str
    key: str
    result: str
    """The digest of the definition that the change leads to; empty for a delete."""


class SavedPlan(NamedTuple):
    project: str
    target: str
    target_id: str
    options: dict[str, str]
    """The --env, --store, --gateway and --take-over that it was made with."""
    changes: list[Approval]

    def write(self, path: Path) -> None:
        fields = {"project": self.project, "target": self.target, "targetId": self.target_id, "options": self.options}
        changes = [change._asdict() for change in self.changes]
        path.write_bytes(encode_json({"formatVersion": FORMAT, **fields, "changes": changes}, indent=2))


def approvals(plan: Plan) -> list[Approval]:
    return [Approval(c.id, c.action, c.key, digest(c.after) if c.job else "") for c in plan.changes]


def narrowed(plan: Plan, approved: list[Approval]) -> Plan:
    """The part of a fresh plan that was approved. What is already done drops out, so a second run finishes a first."""
    keys = {approval.key for approval in approved}
    ids = {approval.id for approval in approved}
    kept = [change for change in plan.changes if change.id in ids and change.key in keys]
    stale = ids & {change.id for change in plan.changes if not change.extra} - {change.id for change in kept}
    now_in_git = {pair.job.id: pair.job for pair in plan.pairs if pair.job.id in ids}
    for approval in approved:
        job = now_in_git.get(approval.id)
        if approval.result and (job is None or digest(job.definition) != approval.result):
            stale.add(approval.id)
    if stale:
        raise StalePlan(sorted(stale))
    return plan._replace(changes=kept)


def read_saved(path: Path) -> SavedPlan:
    hint = "make one with cronctl plan --out FILE"
    try:
        data = json.loads(path.read_bytes())
        if data["formatVersion"] != FORMAT:
            raise CronctlError(f"{path} is a saved plan of a format that this cronctl does not know", hint)
        changes = [Approval(**{key: str(value) for key, value in change.items()}) for change in data["changes"]]
        options = {str(key): str(value) for key, value in data["options"].items()}
        return SavedPlan(str(data["project"]), str(data["target"]), str(data["targetId"]), options, changes)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise CronctlError(f"{path} is not a saved plan", hint) from None
