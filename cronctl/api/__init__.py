"""cronctl from Python.

    with api.load("path/to/project") as project:
        plan = api.plan(project)
        for change in plan.changes:
            print(change.action, change.id)
        api.apply(plan)

The names in `__all__` are public. Every other module may change between releases.
"""

from cronctl.api.deploy import Proposal, apply, plan
from cronctl.api.workspace import Workspace, load
from cronctl.jobs.problems import CronctlError, InvalidFiles, Problem

__all__ = ["CronctlError", "InvalidFiles", "Problem", "Proposal", "Workspace", "apply", "load", "plan"]
