"""Every command, and the Python API, at three sizes."""

import shutil
import subprocess
import sys
from statistics import median

from benchmarks.measure import CRONCTL, Cost, header, once, row
from benchmarks.projects import varied
from tests.support.folder import git

SIZES = {20: 5, 1000: 3, 10_000: 1}
API = """
import time
from cronctl import api
times = [time.perf_counter()]
workspace = api.load(store="api/jobs.json"); times.append(time.perf_counter())
plan = api.plan(workspace); times.append(time.perf_counter())
api.apply(plan); times.append(time.perf_counter())
print(*(later - earlier for earlier, later in zip(times, times[1:])))
"""


def one_round(root):
    """Leaves the project as it found it."""

    def cronctl(*arguments, cwd=root):
        return once([CRONCTL, *arguments], cwd, codes=(0, 1) if arguments[0] == "status" else (0,))

    yield "`init`", cronctl("init", "-C", "fresh")
    yield "`validate`", cronctl("validate")
    yield "`apply`, all new", cronctl("apply", "--yes")
    yield "`plan`, no-op", cronctl("plan")
    yield "`plan --base`", cronctl("plan", "--base", "HEAD")
    yield "`sync`, no-op", cronctl("sync", "--remote", ".")
    for command in (["list"], ["status"], ["report"], ["runs"], ["next", "job-7"], ["pull"]):
        yield f"`{command[0]}`", cronctl(*command)
    yield (
        "`import`",
        cronctl("import", "--store", root / "store/jobs.json", "--project", "bench", "-C", root.parent / "imported"),
    )
    yield "`add --apply`", cronctl("add", "--name", "extra", "--every", "1h", "--command", "true", "--apply")
    yield "`run`", cronctl("run", "extra")
    yield "`rm`", cronctl("rm", "extra")
    yield "`edit`, one job", cronctl("edit", "job-7", "--disable")
    yield "`edit --where`, most jobs", cronctl("edit", "--where", "payload.kind=agentTurn", "--model", "openai/other")
    yield "`plan`, most changed", cronctl("plan")
    yield "`apply`, most changed", cronctl("apply", "--yes")
    yield "`rollback`", cronctl("rollback", "--yes")
    seconds = subprocess.run([sys.executable, "-c", API], cwd=root, capture_output=True, check=True).stdout.split()
    for name, taken in zip(("load", "plan", "apply"), seconds, strict=True):
        yield f"`api.{name}`, all new", Cost(float(taken), 0)
    git("checkout", "--quiet", ".", cwd=root)
    git("clean", "-qdfx", cwd=root)
    shutil.rmtree(root.parent / "imported")


def run(scratch):
    costs = {}
    for count, rounds in SIZES.items():
        root = varied(scratch / str(count) / "project", count)
        git("init", "--quiet", cwd=root)
        git("add", "--all", cwd=root)
        git(
            "-c",
            "user.name=bench",
            "-c",
            "user.email=bench@example.invalid",
            "-c",
            "gc.auto=0",
            "commit",
            "-qm",
            "Jobs",
            cwd=root,
        )
        for _ in range(rounds):
            for name, cost in one_round(root):
                costs.setdefault(name, {}).setdefault(count, []).append(cost)
    header("Work", *(f"{count:,} jobs" for count in SIZES), "Time, 10,000 ÷ 1,000", "Memory, 10,000 ÷ 1,000")
    for name, by_size in costs.items():
        small, middle, large = (Cost(*map(median, zip(*samples, strict=True))) for samples in by_size.values())
        row(
            name,
            small,
            middle,
            large,
            f"{large.seconds / middle.seconds:.1f}",
            f"{large.megabytes / middle.megabytes:.1f}" if middle.megabytes else "",
        )
