"""Against a local bare repository."""

import pytest

from tests.support.folder import Folder, cronctl, cronctl_json, eventually, git, runs_of


@pytest.fixture
def author(bare, stub, tmp_path):
    """Someone else's clone, with the project in a subfolder. The working folder is the deploying clone's."""
    git("init", "--quiet", "--bare", "--initial-branch=main", tmp_path / "remote.git")
    git("clone", "--quiet", tmp_path / "remote.git", tmp_path / "author")
    git("symbolic-ref", "HEAD", "refs/heads/main", cwd=tmp_path / "author")
    folder = Folder(tmp_path / "author/project")

    def push(*options):
        git("add", "--all", cwd=folder.root)
        git("commit", "--quiet", "--allow-empty", "--message", "change", cwd=folder.root)
        git("push", "--quiet", *options, "origin", "HEAD:main", cwd=folder.root)

    folder.push = push
    folder.configure(runtime={"alerts": {"mode": "webhook", "to": f"{stub.url}/alert"}}, sync={"every": "200ms"})
    folder.command("job", "echo one", every="300ms")
    push()
    git("init", "--quiet", "--initial-branch=main", tmp_path)
    git("remote", "add", "origin", tmp_path / "remote.git")
    git("pull", "--quiet", "origin", "main")
    return folder


def script(bare):
    return bare.live()["job"]["payload"]["argv"][2]


def alerts(stub):
    return [request.body["message"] for request in stub.to("/alert")]


def test_a_push_runs_a_broken_one_changes_nothing_and_a_revert_converges(author, bare, stub, spawn):
    def says(word):
        seen = len(runs_of("job"))
        eventually(lambda: word in [run.get("summary") for run in runs_of("job")[seen:]])

    process = spawn("serve", "--sync")
    eventually(bare.store.exists)
    says("one")
    author.command("job", "echo two", every="300ms")
    author.push()
    says("two")
    author.command("job", "echo three", every="soon")
    author.push()
    eventually(lambda: alerts(stub))
    for _ in range(3):
        says("two")
    [alert] = alerts(stub)
    assert "was not applied" in alert and " jobs/job.yaml:2:10: error" in alert
    git("revert", "--no-commit", "HEAD", "HEAD~1", cwd=author.root)
    author.push()
    says("one")
    git("reset", "--hard", "HEAD~2", cwd=author.root)
    author.push("--force")
    says("two")
    process.terminate()
    assert process.wait(20) == 0


def test_the_working_tree_is_neither_applied_nor_altered(author, bare, isolated):
    bare.command("job", "echo uncommitted")
    before = (
        git("status", "--porcelain", "."),
        git("rev-parse", "HEAD", "origin/main"),
        (bare.root / "jobs/job.yaml").read_bytes(),
    )
    author.command("job", "echo pushed")
    author.push()
    result = cronctl_json("sync")
    assert (result["applied"], script(bare)) == (["create job"], "echo pushed")
    assert (
        git("status", "--porcelain", "."),
        git("rev-parse", "HEAD", "origin/main"),
        (bare.root / "jobs/job.yaml").read_bytes(),
    ) == before
    assert result["commit"] in next(isolated.glob("state/applies/*/*/0*.json")).read_text()


def test_an_unreachable_remote_alerts_once_for_each_outage(author, stub, tmp_path):
    for outage in (1, 2):
        cronctl("sync")
        (tmp_path / "remote.git").rename(tmp_path / "away")
        for _ in range(2):
            cronctl("sync", code=1)
        (tmp_path / "away").rename(tmp_path / "remote.git")
        assert len(alerts(stub)) == outage and "could not be fetched" in alerts(stub)[-1]


def test_an_alert_that_could_not_be_sent_is_tried_again(author, stub):
    author.write("jobs/job.yaml", "[")
    author.push()
    stub.scripted.append((500, {}, {}))
    for _ in range(3):
        cronctl("sync", code=1)
    assert len(alerts(stub)) == 2


def test_a_late_reminder_and_a_recreated_job_each_alert_once(author, bare, stub):
    cronctl("sync")
    bare.set_live()
    author.job("reminder", schedule={"at": "2020-01-01T00:00:00Z"})
    author.push()
    for _ in range(2):
        cronctl("sync")
    [alert] = alerts(stub)
    assert "job was deleted live and is back" in alert and "reminder never ran" in alert and script(bare) == "echo one"


def test_sync_keeps_the_guards_of_apply(author, bare, stub):
    cronctl("sync")
    bare.edit_live("job", enabled=False)
    cronctl("sync", code=1)
    author.remove("job")
    author.push()
    cronctl("sync", code=1)
    assert ["edited live" in alerts(stub)[0], "--allow-mass-delete" in alerts(stub)[1]] == [True, True]
    assert bare.live()["job"]["enabled"] is False


def test_jobs_in_a_submodule_are_not_taken_for_deleted(author, bare):
    cronctl("sync")
    git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},project/jobs/shared", cwd=author.root.parent)
    (author.root / "jobs/shared").mkdir()
    author.push()
    assert "submodule" in cronctl_json("sync", code=1)["problems"][0]


def test_after_a_rollback_sync_holds_until_the_next_commit(author, bare):
    cronctl("sync")
    author.command("job", "echo bad")
    author.push()
    cronctl("sync")
    cronctl("rollback", "--yes")
    assert cronctl_json("sync")["held"] and script(bare) == "echo one"
    author.command("job", "echo fixed")
    author.push()
    cronctl("sync")
    assert script(bare) == "echo fixed"
