"""cronctl as others get it. These install from the last commit."""

import subprocess
import sys

import pytest

from tests.support.folder import REPOSITORY, eventually, git, stored

pytestmark = pytest.mark.packaging


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_wheel_built_from_a_git_url_works_outside_the_checkout(bare, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    pip, cronctl = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/cronctl"
    run(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, f"git+{REPOSITORY.as_uri()}")
    run(pip, "install", *tmp_path.glob("cronctl-*.whl"))
    assert "temporalio" not in run(pip, "list")
    run(cronctl, "init", "--github")
    bare.set_live(stored("theirs"))
    run(cronctl, "import")
    run(cronctl, "add", "--name", "Tick", "--every", "1s", "--command", "touch ticked")
    for command in (
        ["validate"],
        ["plan"],
        ["apply", "--yes"],
        ["plan", "--detailed-exitcode"],
        ["next", "0 9 L * *"],
        ["list"],
        ["report"],
    ):
        run(cronctl, *command)
    with subprocess.Popen([cronctl, "serve"]) as serve:
        try:
            eventually((bare.root / "ticked").exists)
        finally:
            serve.terminate()
    assert serve.returncode == 0 and "tick" in run(cronctl, "runs")


def test_the_pre_commit_hook_catches_a_bad_job(project, monkeypatch, tmp_path):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "cache"))
    project.job("bad", schedule={"expr": "61 * * * *"})
    project.write("unrelated.yaml", "not: a job\n")
    project.commit()
    command = [
        sys.executable,
        "-m",
        "pre_commit",
        "try-repo",
        REPOSITORY,
        "--ref",
        git("rev-parse", "HEAD", cwd=REPOSITORY),
        "--all-files",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "jobs/bad.yaml:2:9: error" in done.stdout and "unrelated" not in done.stdout
