"""The composite action's own steps, against a stand-in for GitHub's API; and the workflows."""

import json
import os
import re
import subprocess
import sys

import pytest
import yaml

from tests.support.folder import REPOSITORY, cronctl, git
from tests.support.servers import TOOLS

ACTION = REPOSITORY / ".github/actions/cronctl"
BOT, PERSON = {"login": "github-actions[bot]", "type": "Bot"}, {"login": "someone", "type": "User"}


@pytest.fixture
def comments(stub):
    kept = [{"id": number, "user": PERSON, "body": "Looks good"} for number in range(150)]

    def route(request):
        assert request.headers["authorization"] == "Bearer the-token"
        if request.path == "/user":
            return 403, {"message": "Resource not accessible by integration"}, {}
        if request.method == "GET":
            second = "page=2" in request.path.split("&")
            return (
                200,
                kept[100:] if second else kept[:100],
                {} if second else {"Link": f'<{stub.url}{request.path}&page=2>; rel="next"'},
            )
        if request.method == "POST":
            assert request.path == "/repos/owner/name/issues/7/comments"
            kept.append({"id": len(kept), "user": BOT, **request.body})
        else:
            kept[int(re.fullmatch(r"/repos/owner/name/issues/comments/(\d+)", request.path)[1])] |= request.body
        return 200, {}, {}

    stub.route = route
    return kept


@pytest.fixture
def action(project, stub, tmp_path):
    """Runs the action's steps as a runner would, and gives the exit code, the log and the summary."""
    definition = yaml.safe_load((ACTION / "action.yml").read_bytes())
    files = {name: tmp_path / name for name in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT", "GITHUB_EVENT_PATH")}
    files["GITHUB_EVENT_PATH"].write_text(json.dumps({"pull_request": {"number": 7}}))
    runner = {"GITHUB_ACTION_PATH": ACTION, "GITHUB_WORKSPACE": project.root, "RUNNER_TEMP": tmp_path, **files}
    runner |= {"GITHUB_API_URL": stub.url, "GITHUB_REPOSITORY": "owner/name", "NO_PROXY": "127.0.0.1"}

    def run(install=False, **given):
        inputs = (
            {name: about["default"] for name, about in definition["inputs"].items()}
            | {"github-token": "the-token"}
            | given
        )
        files["GITHUB_STEP_SUMMARY"].write_text("")
        if not install and not (tmp_path / "cronctl").exists():
            (tmp_path / "cronctl").symlink_to(sys.prefix)
        for step in definition["runs"]["steps"][0 if install else 1 :]:
            assert "${{" not in step["run"]
            own = {
                name: inputs[re.fullmatch(r"\$\{\{ inputs\.(\S+) \}\}", value)[1]]
                for name, value in step.get("env", {}).items()
            }
            env = os.environ | {name: str(value) for name, value in (runner | own).items()}
            done = subprocess.run(
                ["bash", "-eo", "pipefail", "-c", step["run"]], env=env, capture_output=True, text=True, check=False
            )
            assert "Traceback" not in done.stderr, done.stderr
        return done.returncode, done.stdout, files["GITHUB_STEP_SUMMARY"].read_text()

    project.commit()
    project.job("job")
    project.write("cronctl/__init__.py", "raise SystemExit('code from the pull request ran')")
    project.commit()
    return run


def test_one_comment_is_kept_up_to_date(action, comments, project):
    code, _, summary = action()
    assert code == 0 and "1 to create" in summary and comments[-1]["body"].rstrip().endswith(summary.rstrip())
    comments.insert(0, comments.pop(0) | {"body": comments[-1]["body"]})
    quoted = comments[0]["body"]
    project.job("job", schedule={"expr": "61 * * * *"})
    code, log, _ = action()
    assert code == 1 and "::error file=jobs/job.yaml,line=2," in log
    assert len(comments) == 151 and "Validation failed" in comments[-1]["body"] and comments[0]["body"] == quoted


def test_a_pull_request_that_changes_no_job_gets_no_comment(action, comments):
    assert action(base="HEAD")[0] == 0 and len(comments) == 150


def test_a_fork_gets_its_plan_in_the_summary(action, stub):
    stub.route = lambda request: (200, [], {}) if "comments?" in request.path else (403, {}, {})
    code, log, summary = action()
    assert code == 0 and "HTTP 403" in log and "1 to create" in summary


def test_apply_and_drift(action, project):
    assert [action(command=command)[0] for command in ("drift", "apply", "drift")] == [1, 0, 0]
    project.edit_live("job", delivery={"mode": "announce", "to": "live-recipient"})
    for command in ("drift", "apply"):
        code, log, summary = action(command=command)
        assert code == 1 and "drift" in summary and "live-recipient" not in log + summary


@pytest.mark.packaging
def test_the_action_installs_cronctl_from_its_own_checkout(action, comments):
    assert action(install=True)[0] == 0 and "1 to create" in comments[-1]["body"]


def generated(project, **settings):
    project.write("my jobs/cronctl.yaml", {"project": "home", **settings})
    project.write(
        "my jobs/jobs/job.yaml",
        {"schedule": {"every": "1h"}, "payload": {"message": "Hi"}, "delivery": {"to": "${env:PHONE}"}},
    )
    git("init", "--quiet", "--initial-branch=trunk")
    cronctl("init", "--github", "-C", "my jobs")
    return {path.stem: path for path in (project.root / ".github/workflows").iterdir()}


def test_a_pull_request_never_runs_with_secrets(bare):
    workflows = generated(bare, target={"gateway": "wss://gateway.invalid"})
    for path in (*workflows.values(), *(REPOSITORY / ".github/workflows").iterdir()):
        text = path.read_text()
        assert "pull_request_target" not in text and not ("pull_request" in text and "secrets." in text)
    apply = yaml.safe_load(workflows["cronctl-apply"].read_bytes())
    assert apply["concurrency"]["cancel-in-progress"] is False and apply[True]["push"] == {"branches": ["trunk"]}
    step = apply["jobs"]["apply"]["steps"][-1]
    assert step["with"]["directory"] == "my jobs" and step["env"].keys() == {
        "PHONE",
        "OPENCLAW_GATEWAY_TOKEN",
        "CRONCTL_DEVICE_KEY",
    }


@pytest.mark.integration
@pytest.mark.parametrize("settings", [{}, {"target": {"gateway": "wss://gateway.invalid"}}])
@pytest.mark.parametrize("origin", [None, "owner/name/.github/actions/cronctl@0123abc"])
def test_actionlint(bare, monkeypatch, settings, origin):
    monkeypatch.setattr("cronctl.project.workflows._installed_from", lambda: origin)
    assert len(generated(bare, **settings)) == 3
    for folder in (bare.root, REPOSITORY):
        done = subprocess.run(
            [TOOLS / "actionlint/bin/actionlint"], cwd=folder, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
