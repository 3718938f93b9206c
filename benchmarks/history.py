"""1,000 jobs: commands that read history, and a plan in which every job changes. Each beside a no-op plan."""

import json
import re
import shutil
import time
from functools import partial

from benchmarks.measure import CRONCTL, header, once, row, side_by_side
from benchmarks.projects import applied, varied

RUN = {"action": "finished", "status": "ok", "summary": "The day holds three meetings. " * 6, "durationMs": 9000}
RUN |= {"provider": "anthropic", "model": "one", "usage": {"input_tokens": 24_000, "output_tokens": 900}}


def write_history(root, count):
    now = int(time.time()) * 1000
    times = [now - 3_600_000 * number for number in range(count, 0, -1)]
    text = "".join(json.dumps({"ts": at, "runAtMs": at, "jobId": "ID"} | RUN) + "\n" for at in times)
    (root / "store/runs").mkdir(exist_ok=True)
    for number in range(1000):
        (root / f"store/runs/job-{number}.jsonl").write_text(text.replace('"ID"', f'"job-{number}"'))


def run(scratch):
    root = applied(varied(scratch / "project", 1000))

    def beside_plan(work, *arguments):
        plan, cost = side_by_side(
            5, partial(once, [CRONCTL, "plan"], root), partial(once, [CRONCTL, *arguments], root, (0, 1))
        )
        row(work, cost, f"{cost.megabytes:.0f} MB", f"{cost.seconds / plan.seconds:.2f}")

    header("Work", "Time", "Memory", "÷ a no-op `plan`")
    for count in (200, 2000):
        write_history(root, count)
        for command in ("status", "runs --limit 20", "report"):
            beside_plan(f"`{command}`, {count:,} runs a job", *command.split())
    changed = shutil.copytree(root, scratch / "changed", ignore=shutil.ignore_patterns("store"))
    for number, path in enumerate(changed.glob("jobs/*/job-*.yaml")):
        text = (
            path.read_text("utf-8").replace("inbox", "mailbox", 2).replace("今天", "明天", 2) + "description: Changed\n"
        )
        expr = "* * * * * *" if number % 10 == 0 else f"{number % 60} {number % 24} * * *"
        path.write_text(re.sub("expr: .*", f'expr: "{expr}"', text), "utf-8")
    beside_plan(
        "`plan`, every job changed, a tenth to every second", "plan", "-C", changed, "--store", root / "store/jobs.json"
    )
