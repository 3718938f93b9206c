import ast
import asyncio

from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from cronctl.temporal import workflows
from tests.support.folder import REPOSITORY


def test_recorded_histories_replay():
    recorded = sorted((REPOSITORY / "tests/temporal/recorded").glob("*.json"))
    assert len(recorded) >= 3

    async def replay():
        replayer = Replayer(workflows=[workflows.JobWorkflow, workflows.SessionWorkflow])
        for path in recorded:
            await replayer.replay_workflow(WorkflowHistory.from_json(path.stem, path.read_text()))

    asyncio.run(replay())


def test_the_workflows_depend_on_nothing_that_an_upgrade_could_change():
    tree = ast.parse((REPOSITORY / "cronctl/temporal/workflows.py").read_text("utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    imported = {(getattr(node, "module", None) or node.names[0].name).partition(".")[0] for node in imports}
    assert imported == {"asyncio", "contextlib", "datetime", "typing", "temporalio"}
