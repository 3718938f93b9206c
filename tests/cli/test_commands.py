import os
import subprocess
import sys

import pytest

from cronctl import __version__, api
from cronctl.cli import COMMANDS
from tests.support.folder import applied, cronctl, cronctl_json, planned, stored


def python(code, *arguments, **env):
    return subprocess.run(
        [sys.executable, "-c", code, *arguments], env=os.environ | env, capture_output=True, text=True, check=False
    )


def test_version_and_help(bare):
    assert cronctl("--version").out == f"cronctl {__version__}\n"
    assert all(name in cronctl().out and f"cronctl {name}" in cronctl(name, "--help").out for name in COMMANDS)


@pytest.mark.parametrize(
    ("words", "expected"),
    [("cronctl pl", "plan"), ("cronctl plan --det", "--detailed-exitcode"), ("cronctl run mor", "morning")],
)
def test_shell_completion(project, words, expected):
    project.job("morning")
    env = {"_CRONCTL_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert python("from cronctl.cli import main; main()", **env).stdout.split() == [expected]


def test_init_with_no_openclaw_makes_a_project_that_runs(bare):
    cronctl("init")
    cronctl("validate", "--strict")
    applied()
    assert "Hello from cronctl" in cronctl("run", "hello").out and bare.store.exists()
    assert "already exists" in cronctl("init", code=1).err


def test_init_beside_an_openclaw_uses_its_store_and_spends_nothing(bare, isolated):
    store = bare.write(isolated / ".openclaw/cron/jobs.json", '{"version": 1, "jobs": []}')
    cronctl("init")
    cronctl("validate", "--strict")
    applied()
    assert '"enabled": false' in store.read_text()


def test_a_project_is_found_from_below_and_from_elsewhere(project, monkeypatch, tmp_path):
    project.job("deep/job")
    monkeypatch.chdir(project.root / "jobs/deep")
    assert planned() == {"job": "create"}
    monkeypatch.chdir(tmp_path)
    assert planned("-C", "project/jobs") == {"job": "create"}
    assert "cronctl init" in cronctl("plan", code=1).err


def test_next_takes_a_job_by_id_stem_or_name(project):
    project.job("file", id="the-id", name="The Name", schedule={"expr": "0 8 * * *", "tz": "Asia/Taipei"})
    for name in ("file", "the-id", "The Name"):
        assert cronctl_json("next", name, "--after", "2027-01-01T09:00", "--count", 1)["times"] == [
            "2027-01-02T00:00:00Z"
        ]
    assert "did you mean the-id?" in cronctl("next", "the-idd", code=1).err


def test_next_counts_an_interval_from_its_live_anchor(project):
    project.job("job", schedule={"every": "1h"})
    project.set_live(stored("job", schedule={"kind": "every", "everyMs": 3_600_000, "anchorMs": 60_000}))
    assert cronctl_json("next", "job", "--after", "2027-01-01T09:00Z", "--count", 1)["times"] == [
        "2027-01-01T09:01:00Z"
    ]


def test_a_plan_imports_nothing_that_it_does_not_use(project):
    project.job("job")
    applied()
    heavy = (
        "rich jsonschema deepdiff croniter filelock psutil httpx websockets temporalio asyncio sqlite3 jinja2 pydantic"
    )
    code = f"import sys; from cronctl import cli; cli.run(['plan']); print([n for n in '{heavy}'.split() if n in sys.modules])"
    assert python(code).stdout.endswith("1 unchanged.\n[]\n")


def test_a_temporal_target_without_the_extra_says_how_to_get_it(project):
    project.configure(target={"temporal": "127.0.0.1:9"})
    code = "import sys; sys.modules['temporalio'] = None; from cronctl.cli import main; main()"
    assert python(code, "validate").returncode == 0
    assert 'pip install ".[temporal]"' in python(code, "plan").stderr


def test_the_python_api(project):
    project.job("job")
    with api.load(project.root) as workspace:
        plan = api.plan(workspace)
        assert [(change.id, change.action, change.drift) for change in plan.changes] == [("job", "create", False)]
        assert [change.id for change in api.apply(plan).done] == ["job"]
        assert api.plan(workspace).changes == [] and api.apply(plan).done == []
    project.job("job", enabled="maybe")
    with pytest.raises(api.InvalidFiles) as failure:
        api.load(project.root)
    assert [problem.code for problem in failure.value.problems] == ["wrong-type"]
