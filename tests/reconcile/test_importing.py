import json
import shutil

import pytest

from tests.support.folder import DATA, NOW, TURN, applied, cronctl, cronctl_json, planned, stored

AGENT = {"kind": "agentTurn", **TURN}
EVENT = {"sessionTarget": "main", "payload": {"kind": "systemEvent", "text": "Hi"}}


def imported(project, *jobs):
    project.set_live(*jobs)
    result = cronctl("import")
    cronctl("validate")
    assert set(planned().values()) <= {"adopt"}
    applied()
    return result


@pytest.mark.parametrize(
    ("live", "key", "expected"),
    [
        ({"schedule": {"kind": "cron", "cron": "20 6 * * *"}}, "schedule", {"kind": "cron", "expr": "20 6 * * *"}),
        ({"schedule": {"atMs": 4_000_000_000_000}}, "schedule", {"kind": "at", "at": "2096-10-02T07:06:40.000Z"}),
        (
            {"schedule": {"kind": "at", "at": "2096-01-01T08:00", "tz": "Asia/Taipei"}},
            "schedule",
            {"kind": "at", "at": "2096-01-01T08:00:00.000Z"},
        ),
        (
            {"schedule": {"kind": "every", "everyMs": 5000, "anchorMs": 3}},
            "schedule",
            {"kind": "every", "everyMs": 5000, "anchorMs": 3},
        ),
        ({"schedule": {"kind": "at", "at": "2096-01-01T00:00Z"}}, "deleteAfterRun", False),
        ({"enabled": None}, "enabled", True),
        ({"delivery": {"mode": "silent"}}, "delivery", {"mode": "announce"}),
        ({"delivery": {"to": "1"}}, "delivery", {"mode": "announce", "to": "1"}),
        ({"delivery": {"to": 1}}, "delivery", {"mode": "announce"}),
        ({"delivery": None}, "delivery", {"mode": "announce"}),
        ({"delivery": None, "payload": AGENT | {"deliver": False}}, "delivery", {"mode": "none"}),
        (
            {"payload": AGENT | {"deliver": True, "channel": "Telegram", "to": "1", "bestEffortDeliver": True}},
            "delivery",
            {"mode": "announce", "channel": "telegram", "to": "1", "bestEffort": True},
        ),
        (
            {"payload": None, "message": "Hi", "model": "a/b"},
            "payload",
            {"kind": "agentTurn", "message": "Hi", "model": "a/b"},
        ),
        (EVENT | {"delivery": {"mode": "announce", "to": "1"}}, "delivery", None),
    ],
)
def test_import_records_what_openclaw_does(project, live, key, expected):
    imported(project, before := stored("job", **live))
    assert project.definition("job").get(key) == expected
    after = project.live()["job"]
    assert after == before | {"description": after["description"]}


def test_an_unknown_key_becomes_a_comment_and_a_warning_and_stays_live(project):
    result = imported(
        project,
        stored(
            "job", timezone="Asia/Shanghai\nname: x", apiToken="abc123", schedule={"kind": "cron", "expr": "0 8 * * *"}
        ),
    )
    text = (project.root / "jobs/job.yaml").read_text()
    assert "timezone" in result.err and 'timezone: "Asia/Shanghai\\nname: x"' in text and "abc123" not in text
    assert "tz" not in project.definition("job")["schedule"] and project.live()["job"]["apiToken"] == "abc123"


def test_a_job_that_makes_no_sense_is_named_and_stops_no_other(project):
    broken = [
        stored("string", schedule="0 17 * * *"),
        stored("main-turn", sessionTarget="main"),
        stored("once", schedule={"kind": "once"}),
        stored("zone", schedule={"kind": "cron", "expr": "0 8 * * *", "tz": "Mars"}),
        stored("half", payload=AGENT | {"message": "\ud83d"}),
        stored("twin"),
        stored("twin", enabled=False),
    ]
    result = imported(project, *broken, stored("good"))
    assert result.err.count("not imported") == len(broken) and "Imported 1 job." in result.out
    assert json.loads(project.store.read_bytes())["jobs"][:-1] == broken


def test_names_are_readable_and_ids_are_written_only_where_needed(project):
    names = ["每日 簡報 ☀️", "a/b: C", "☀️", "scan", "scan", "_defaults", "SCAN"]
    imported(
        project,
        *(stored(f"id-{number}", name=name) for number, name in enumerate(names)),
        stored(None, name="no id"),
        stored(None, name="no id"),
    )
    files = {path.stem: "\nid: " in path.read_text() for path in (project.root / "jobs").iterdir()}
    assert {stem for stem, has_id in files.items() if has_id} == {"scan", "scan-2", "no-id", "no-id-2"}
    assert {stem for stem, has_id in files.items() if not has_id} == {"每日-簡報", "a-b-c", "job", "defaults", "scan-3"}


def test_prompts_are_blocks(project):
    imported(project, stored("job", payload=AGENT | {"message": "First 😀 \n\tsecond"}))
    assert "  message: |-\n    First 😀 \n    \tsecond\n" in (project.root / "jobs/job.yaml").read_text()


def test_defaults_that_the_live_job_lacks_are_nulled_and_lint_errors_silenced(project):
    project.configure(timezone="Asia/Tokyo", defaults={"payload": {"model": "a/b"}, "failureAlert": {"after": 3}})
    imported(project, stored("job", schedule={"kind": "cron", "expr": "0 9 ? * MON"}))
    text = (project.root / "jobs/job.yaml").read_text()
    assert all(line in text for line in ("tz: null", "model: null", "failureAlert: null", "ignore: [question-mark]"))


def test_secrets_become_variables(project, monkeypatch):
    payload = {"kind": "command", "argv": ["true"], "env": {"TOKEN": "hunter2-hunter2"}}
    project.set_live(stored("job", payload=payload, delivery={"mode": "webhook", "to": "https://example.com/abc"}))
    result = cronctl("import")
    assert "JOB_TOKEN, JOB_WEBHOOK" in result.err or "JOB_WEBHOOK, JOB_TOKEN" in result.err
    assert not any(
        secret in result.all + (project.root / "jobs/job.yaml").read_text() for secret in ("hunter2", "example.com")
    )
    monkeypatch.setenv("JOB_TOKEN", "hunter2-hunter2")
    monkeypatch.setenv("JOB_WEBHOOK", "https://example.com/abc")
    assert planned() == {"job": "adopt"}


def test_a_recipient_that_a_known_variable_holds_is_written_as_that_variable(project, monkeypatch):
    monkeypatch.setenv("TO", "+15551234567")
    project.configure(defaults={"delivery": {"to": "${env:TO}"}})
    imported(project, stored("job", delivery={"mode": "announce", "to": "+15551234567"}))
    assert "to: ${env:TO}" in (project.root / "jobs/job.yaml").read_text()


def test_import_skips_what_has_a_file_or_an_owner_and_overwrites_nothing(project):
    path = project.job("taken", name="Mine", payload={"text": "Hi"})
    before = path.read_bytes()
    project.set_live(
        stored("1", name="Mine"), stored("2", name="Taken"), stored("3", description="[cronctl work/x 00]"), stored("4")
    )
    assert [job["file"] for job in cronctl_json("import", "Taken")["imported"]] == ["jobs/taken-2.yaml"]
    result = cronctl_json("import")
    assert [job["reason"] for job in result["skipped"]] == [
        "already has a file",
        "already has a file",
        "belongs to project work",
    ]
    assert path.read_bytes() == before


@pytest.mark.parametrize("command", ["import", "init"])
def test_a_new_project_never_takes_a_name_that_is_marked(bare, command):
    bare.set_live(stored("1", description="[cronctl project/x 00]"))
    cronctl(command, "--store", bare.store)
    assert "project: project-2\n" in (bare.root / "cronctl.yaml").read_text()
    assert "delete" not in planned().values()


@pytest.mark.parametrize("release", ["2026.2.19", "2026.5.28"])
def test_stores_that_real_gateways_wrote(bare, release):
    shutil.copytree(DATA / "written-by-openclaw" / release, bare.store.parent)
    others = {path: path.read_bytes() for path in bare.store.parent.rglob("*.json*") if path != bare.store}
    before = bare.live()
    assert cronctl("import", "--store", bare.store).err == ""
    assert set(planned().values()) == {"adopt"}
    applied()
    assert {key: job | {"description": ""} for key, job in bare.live().items()} == {
        key: job | {"description": ""} for key, job in before.items()
    }
    assert all("[cronctl " in job["description"] for job in bare.live().values())
    assert {path: path.read_bytes() for path in others} == others


def test_a_fired_one_shot_that_was_kept_is_adopted_and_stays_off(project):
    imported(
        project,
        stored(
            "job",
            enabled=False,
            schedule={"kind": "at", "atMs": 10**12},
            state={"lastRunAtMs": NOW, "lastStatus": "ok"},
        ),
    )
    assert project.live()["job"]["enabled"] is False and "[cronctl" in project.live()["job"]["description"]
