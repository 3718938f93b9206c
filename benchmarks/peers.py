"""validate and plan, beside the tools that people would otherwise use."""

import json
import os
import sys
from functools import partial

from benchmarks.measure import BIN, CRONCTL, header, once, row, side_by_side
from benchmarks.projects import applied, varied
from cronctl import api
from tests.support.folder import REPOSITORY
from tests.support.servers import TOOLS

EMPTY = "import typer\napp = typer.Typer()\n@app.command()\ndef main(): pass\napp()\n"


def run(scratch):
    def compare(work, peer, rounds, ours, theirs):
        we, they = side_by_side(rounds, ours, theirs)
        row(work, we, peer, they, f"{they.seconds / we.seconds:.2f}")

    projects = {count: applied(varied(scratch / str(count), count)) for count in (20, 1000, 10_000)}

    def cronctl(count, *arguments):
        return partial(once, [CRONCTL, *arguments], projects[count])

    def check_jsonschema(count):
        files = [path.relative_to(projects[count]) for path in projects[count].glob("jobs/*/job-*.yaml")]
        return partial(
            once,
            [BIN / "check-jsonschema", "--schemafile", REPOSITORY / "schemas/job.schema.json", *files],
            projects[count],
        )

    (scratch / "empty.py").write_text(EMPTY)
    resources = {job.id: {"input": job.definition} for job in api.load(projects[1000]).jobs}
    (scratch / "main.tf.json").write_text(json.dumps({"resource": {"terraform_data": resources}}))
    tofu = partial(once, cwd=scratch, env={"HOME": str(scratch), "PATH": os.defpath})
    tofu([TOOLS / "opentofu/bin/tofu", "apply", "-auto-approve"])
    header("Work", "cronctl", "Peer", "Peer's time", "Peer ÷ cronctl")
    compare(
        "no-op `plan`, 20 jobs",
        "an empty Typer command",
        30,
        cronctl(20, "plan"),
        partial(once, [sys.executable, scratch / "empty.py"]),
    )
    compare(
        "no-op `plan`, 1,000 jobs",
        "`tofu plan`",
        5,
        cronctl(1000, "plan"),
        partial(tofu, [TOOLS / "opentofu/bin/tofu", "plan"]),
    )
    compare("no-op `plan`, 1,000 jobs", "`check-jsonschema`", 5, cronctl(1000, "plan"), check_jsonschema(1000))
    with_option = cronctl(1000, "plan", "--format", "json")
    compare("the same with an option, `--format json`", "`check-jsonschema`", 5, with_option, check_jsonschema(1000))
    for count, rounds in ((20, 10), (1000, 5), (10_000, 3)):
        compare(
            f"`validate`, {count:,} jobs",
            "`check-jsonschema`",
            rounds,
            cronctl(count, "validate"),
            check_jsonschema(count),
        )
