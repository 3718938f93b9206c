import json
import os
import pty
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cronctl.jobs.problems import CronctlError
from cronctl.openclaw.store import Store
from cronctl.plan.saved import read_saved
from tests.support.folder import NOW, TURN, applied, cronctl, cronctl_json, planned, stored

OTHER = {"kind": "agentTurn", "message": "Something else"}


def many(project, count):
    for number in range(count):
        project.job(f"job-{number}", payload={"message": f"Number {number}"})


@pytest.fixture
def drifted(project):
    many(project, 2)
    applied()
    project.edit_live("job-0", payload=OTHER)
    project.job("job-1")
    return project


def answering(reply):
    ours, theirs = pty.openpty()
    os.write(ours, reply.encode())
    done = subprocess.run(
        [sys.executable, "-m", "cronctl", "apply"], stdin=theirs, capture_output=True, text=True, check=False
    )
    os.close(ours), os.close(theirs)
    return done


def test_bare_yes_applies_the_rest_names_the_drift_and_fails(drifted):
    assert "edited live: job-0" in cronctl("apply", "--yes", code=1).err
    assert planned() == {"job-0": "update drift"}
    applied("--overwrite-drift")


def test_the_prompt_overwrites_drift_and_no_writes_nothing(drifted):
    before = drifted.store.read_bytes()
    assert answering("n\n").returncode == 1 and drifted.store.read_bytes() == before
    assert "overwriting live edits to 1 job" in answering("y\n").stderr
    assert planned() == {}


def test_without_a_terminal_apply_needs_yes(project, spawn):
    project.job("job")
    process = spawn("apply")
    assert process.wait() == 1 and "--yes" in process.log.read_text() and not project.store.exists()


@pytest.mark.parametrize(("total", "going", "allowed"), [(1, 1, False), (4, 3, True), (11, 4, False), (12, 4, True)])
def test_mass_deletes_need_a_flag(project, total, going, allowed):
    many(project, total)
    applied()
    for number in range(going):
        project.remove(f"job-{number}")
    assert ("--allow-mass-delete" in cronctl("apply", "--yes", code=int(not allowed)).err) != allowed
    assert len(project.live()) == total - going * allowed
    applied("--allow-mass-delete")


def test_a_saved_plan_overwrites_the_drift_that_it_showed_and_outlives_runs(drifted):
    cronctl("plan", "--out", "saved")
    drifted.edit_live("job-1", state={"lastRunAtMs": NOW}, updatedAtMs=NOW)
    drifted.job("later", payload={"text": "Not in the plan"})
    cronctl("apply", "saved")
    assert planned() == {"later": "create"}
    cronctl("apply", "saved")


@pytest.mark.parametrize(
    "edit",
    [
        lambda p: p.edit_live("job-1", enabled=False),
        lambda p: p.job("job-1", enabled=False),
        lambda p: p.remove("job-1"),
    ],
)
def test_an_edit_to_a_job_in_it_makes_a_saved_plan_stale(drifted, edit):
    cronctl("plan", "--out", "saved")
    edit(drifted)
    before = drifted.store.read_bytes()
    assert "stale: job-1" in cronctl("apply", "saved", code=1).err
    assert drifted.store.read_bytes() == before


def test_a_saved_plan_goes_only_to_its_own_target(project):
    project.job("job")
    cronctl("plan", "--out", "saved", "--store", "elsewhere/jobs.json")
    assert "the plan is for" in cronctl("apply", "saved", "--store", project.store, code=1).err
    cronctl("apply", "saved")
    assert (project.root / "elsewhere/jobs.json").exists() and not project.store.exists()
    assert "last apply of this project went to elsewhere/jobs.json" in cronctl("apply", "--yes").err


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "env", "store"]), inner),
    max_leaves=4,
)


@given(st.sampled_from(["formatVersion", "project", "targetId", "options", "changes"]), JSON)
def test_a_damaged_saved_plan_is_an_error_or_does_nothing(project, key, value):
    project.job("job")
    project.store.unlink(missing_ok=True)
    cronctl("plan", "--out", "saved")
    saved = json.loads((project.root / "saved").read_bytes())
    project.write("saved", json.dumps(saved | {key: value}))
    result = cronctl("apply", "saved", code=None)
    assert not project.store.exists() or key == "options" or value == saved[key]
    assert result.code == 0 or result.err.startswith("error: ")


def test_a_file_that_is_no_plan_is_named(project):
    with pytest.raises(CronctlError, match="not a saved plan"):
        read_saved(project.write("saved", b"\xff"))


def test_exit_codes(project):
    project.job("job")
    cronctl("plan", "--detailed-exitcode", code=2)
    assert not project.store.parent.exists()
    applied()
    cronctl("plan", "--detailed-exitcode")
    for arguments in (
        ["plan", "--nonsense"],
        ["nonsense"],
        ["plan", "--format", "xml"],
        ["next"],
        ["runs", "--limit", "0"],
    ):
        assert "--help" in cronctl(*arguments, code=1).err


def test_an_apply_is_recorded_with_its_commit_before_it_writes(project, isolated, monkeypatch):
    project.job("job")
    applied()
    project.job("job", payload=OTHER)
    sha = project.commit("Change the prompt")
    with monkeypatch.context() as patch:
        patch.setattr(Store, "write", lambda *_: open("/nonexistent/disk"))  # noqa: SIM115
        cronctl("apply", "--yes", code=1)
    applied()
    first, second = (json.loads(path.read_bytes()) for path in sorted(isolated.glob("state/applies/*/*/0*.json")))
    assert first["commit"] is None and second["finished"]
    assert second["commit"] == {"sha": sha, "author": "tester", "subject": "Change the prompt", "dirty": False}
    assert second["changes"][0]["before"]["payload"]["message"] == TURN["message"]
    assert (isolated / "state/.gitignore").read_text() == "*\n"


def test_a_missing_folder_or_a_dead_link_deletes_nothing(project):
    project.configure(jobs=["jobs", "more"])
    project.job("a")
    project.write("more/b.yaml", {"schedule": {"every": "1h"}, "payload": {"text": "Hi"}})
    applied()
    (project.root / "more").rename(project.root / "moved")
    assert "no folder more" in cronctl("apply", "--yes", code=1).err
    project.configure()
    (project.root / "jobs/link").symlink_to("../more")
    assert "link to nothing" in cronctl("apply", "--yes", code=1).err


def test_a_recipient_stays_hidden_after_its_variable_is_gone(project, monkeypatch):
    monkeypatch.setenv("TO", "+15551234567")
    project.job("job", delivery={"to": "${env:TO}"})
    applied()
    project.edit_live("job", state={"lastStatus": "error", "lastError": "no route to +15551234567"})
    monkeypatch.delenv("TO")
    project.job("job")
    assert "1555" not in cronctl("plan").all + cronctl("status", code=1).all


def test_rolling_back_a_delete_brings_back_the_id_and_unknown_keys(project):
    project.set_live(stored("live-id", name="job", custom=1))
    cronctl("import")
    applied()
    project.remove("job")
    applied("--allow-mass-delete")
    cronctl("rollback", "--yes")
    assert project.live()["live-id"]["custom"] == 1


def test_a_write_that_did_not_take_is_caught_by_the_read_back(project, monkeypatch):
    project.job("job")
    monkeypatch.setattr(Store, "write", lambda *_: None)
    assert "does not hold what was written: job" in cronctl("apply", "--yes", code=1).err


def test_deletes_go_last(project):
    many(project, 3)
    applied()
    project.remove("job-0")
    project.job("job-1")
    project.job("new", payload=OTHER)
    assert [change["action"] for change in cronctl_json("plan")["changes"]] == ["update", "create", "delete"]


def test_rollback_keeps_run_state_guards_drift_and_needs_a_record(project):
    many(project, 2)
    assert "git revert" in cronctl("rollback", "--yes", code=1).err
    applied()
    for number in range(2):
        project.job(f"job-{number}", payload={"message": f"Worse {number}"})
    applied()
    project.edit_live("job-0", state={"lastRunAtMs": 7})
    project.edit_live("job-1", payload=OTHER)
    assert "edited live: job-1" in cronctl("rollback", "--yes", code=1).err
    first, second = project.live().values()
    assert (first["payload"]["message"], first["state"]["lastRunAtMs"], second["payload"]) == ("Number 0", 7, OTHER)


def test_secrets_reach_the_target_and_no_output(project, monkeypatch):
    def write(**env):
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        project.job("chat", delivery={"channel": "signal", "to": "${env:PHONE}"})
        payload = {"argv": ["sh", "-c", "echo $A $B"], "env": {"A": "${env:KEY}", "B": f"literal-{env['KEY'][-3:]}"}}
        project.job(
            "hook",
            payload=payload,
            delivery={"mode": "webhook", "to": f"http://127.0.0.1:9/path-{env['KEY'][-3:]}", "bestEffort": True},
        )

    write(PHONE="+1555000111", KEY="secret-one")
    monkeypatch.setenv("PHONE", "")
    cronctl("validate")
    assert "PHONE" in cronctl("plan", code=1).err
    write(PHONE="+1555000111", KEY="secret-one")
    shown = cronctl("apply", "--yes").all
    assert project.live()["chat"]["delivery"]["to"] == "+1555000111"
    write(PHONE="+1555000222", KEY="secret-two")
    for form in ("text", "json", "markdown"):
        shown += cronctl("plan", "--format", form, "--out", "saved").all + (project.root / "saved").read_text()
    for command in (["apply", "--yes"], ["run", "hook"], ["runs"], ["list"], ["status"], ["rollback", "--yes"]):
        shown += cronctl(*command, "--format", "json", code=None).all
    shown += (project.root / ".cronctl/runs/hook.jsonl").read_text()
    assert "${env:PHONE}" in shown
    assert [secret for secret in ("1555000", "secret-one", "secret-two", "literal-", "path-") if secret in shown] == []
