"""What every target must do. The real gateways and Temporal run these under `make test-integration`."""

import shutil
import time

import pytest

from cronctl import api
from cronctl.schedule.instants import utc_time
from tests.support.folder import DAILY, QUIET, TURN, applied, cronctl, cronctl_json, eventually, planned, runs_of
from tests.support.servers import NEW, OLD

FAR = "2033-05-06T07:08:09Z"
CHAT = {"mode": "announce", "channel": "telegram", "to": "+123", "bestEffort": True}
HOOK = {"mode": "webhook", "to": "http://127.0.0.1:9/hook"}
COMMAND = {"argv": ["echo", " a "]}

# Each step is applied over the one before it, so a field that the next step lacks is a field to clear.
BASIC = {
    "fields": [
        {
            "name": "改名",
            "description": "A note",
            "agentId": "Main",
            "sessionKey": "agent:main:x",
            "wakeMode": "next-heartbeat",
        },
        {"enabled": False},
        {},
        {
            "payload": TURN
            | {"message": "Two\nlines\n", "model": "stub/two", "thinking": "off", "allowUnsafeExternalContent": True}
        },
        {"payload": TURN | {"model": "stub/one", "thinking": "low"}},
        {"payload": TURN | {"thinking": "low"}},
        {},
        {"payload": {"message": "No timeout"}},
    ],
    "delivery": [
        {"delivery": CHAT},
        {"delivery": CHAT | {"to": "456", "bestEffort": False}},
        {"delivery": {"channel": "telegram"}},
        {"delivery": ...},
        {"delivery": HOOK},
        {"delivery": CHAT},
        {"delivery": HOOK},
        {},
    ],
    "schedules": [
        {"schedule": {"expr": "0 * * * *"}},
        {"schedule": {"expr": "0 * * * *", "staggerMs": 0}},
        {"schedule": DAILY | {"staggerMs": 5000}},
        {"schedule": {"expr": "0 9 * * *", "tz": "asia/taipei"}},
        {"schedule": {"every": "6h"}},
        {"schedule": {"every": "7h", "anchorMs": 1_700_000_000_000}},
        {"schedule": {"at": FAR}},
        {"schedule": {"at": FAR}, "deleteAfterRun": False},
        {"schedule": {"every": "6h"}},
        {"schedule": {"at": FAR}},
        {},
    ],
    "payloads": [
        {"payload": TURN | {"model": "stub/two"}, "delivery": CHAT},
        {"payload": {"text": "An event"}},
        {"payload": {"text": "An event"}, "delivery": HOOK},
        {"payload": {"text": "Another"}},
        {},
    ],
}
RECENT = {
    "recent fields": [
        {"displayName": "Shown", "sessionTarget": "session:diary", "pacing": {"min": "15m", "max": "4h"}},
        {"payload": TURN | {"fallbacks": ["stub/two"], "lightContext": True, "toolsAllow": ["read"]}},
        {"payload": {"text": "An event"}},
        {"payload": TURN | {"fallbacks": [], "toolsAllow": ["read", "exec"]}},
        {"failureAlert": {"after": 3, "cooldownMs": 1000, "includeSkipped": True, "channel": "telegram", "to": "1"}},
        {"failureAlert": {"after": 4}},
        {"failureAlert": False},
        {"trigger": {"script": "return {fire: false}", "once": True}},
        {"sessionTarget": "current", "sessionKey": "agent:main:main"},
        {},
    ],
    "recent delivery": [
        {"delivery": CHAT | {"threadId": "7", "accountId": "default", "completionDestination": HOOK}},
        {"delivery": CHAT | {"failureDestination": {"mode": "announce", "channel": "telegram", "to": "2"}}},
        {"delivery": CHAT | {"failureDestination": HOOK}},
        {"delivery": CHAT},
    ],
    "recent kinds": [
        {
            "payload": COMMAND
            | {
                "cwd": "/",
                "env": {"A": "1"},
                "input": "x\n",
                "noOutputTimeoutSeconds": 5,
                "outputMaxBytes": 99,
                "timeoutSeconds": 9,
            }
        },
        {"payload": COMMAND | {"env": {"B": "2"}}},
        {"payload": COMMAND},
        {"payload": {"script": "return 1", "toolBudget": 7, "timeoutSeconds": 30}},
        {"payload": {"script": "return 1"}},
        {"enabled": False, "schedule": {"command": "true", "cwd": "/"}},
        {"enabled": False, "schedule": {"command": ["cat"], "mode": "match", "match": "x", "batchMs": 60}},
        {"enabled": False, "schedule": {"command": ["cat"]}},
        {},
    ],
}


def live_jobs():
    return {job["id"]: job for job in cronctl_json("list")["jobs"]}


@pytest.mark.parametrize("walk", [*BASIC, *RECENT])
def test_every_field_can_be_set_changed_and_cleared_under_one_id(target, walk):
    target.job("job")
    assert planned() == {"job": "create"}
    applied()
    live_id = live_jobs()["job"]["liveId"]
    for fields in (BASIC | RECENT)[walk]:
        target.job("job", **fields)
        if target.kind == OLD and walk in RECENT:
            assert "cannot store" in cronctl("plan", code=1).err
            return
        assert planned() == {"job": "update"}, fields
        applied()
        assert [job["liveId"] for job in live_jobs().values()] == [live_id]


@pytest.mark.parametrize("fields", [step for steps in RECENT.values() for step in steps][::3])
def test_a_job_is_created_whole_or_refused_beforehand(target, fields):
    target.job("job", **fields)
    if "cannot store" in cronctl("plan", code=None).err:
        assert target.kind == OLD
        cronctl("apply", "--yes", code=1)
        assert live_jobs() == {}
    else:
        applied()


def test_a_moved_file_keeps_its_job_and_a_removed_one_loses_it(target):
    target.job("stays", enabled=False)
    target.job("old", name="Named")
    applied()
    live_id = live_jobs()["old"]["liveId"]
    (target.root / "jobs/old.yaml").rename(target.root / "jobs/new.yaml")
    assert planned() == {"new": "adopt"}
    applied()
    assert live_jobs()["new"]["liveId"] == live_id
    target.remove("new")
    assert planned() == {"new": "delete"}
    applied()
    assert list(live_jobs()) == ["stays"]


def test_an_unrelated_edit_moves_neither_the_anchor_nor_the_next_run(target):
    target.job("job", schedule={"every": "6h"}, payload=TURN | {"model": "stub/two"})
    applied()
    before = live_jobs()["job"]
    target.job("job", schedule={"every": "6h"}, payload={"message": "Changed"})
    applied()
    after = live_jobs()["job"]
    assert (after["schedule"], after["nextRun"]) == (before["schedule"], before["nextRun"])


def test_two_projects_never_touch_each_others_jobs(target):
    target.job("ours")
    applied()
    target.configure(project="other")
    target.remove("ours")
    target.job("theirs", payload={"message": "Else"})
    assert planned() == {"theirs": "create"}
    applied()
    assert {job["id"]: job["project"] for job in live_jobs().values()} == {"ours": "home", "theirs": "other"}


def test_lost_files_come_back_from_the_target(target, monkeypatch):
    monkeypatch.setenv("HOOK_WEBHOOK", HOOK["to"])
    target.job("chat", delivery=CHAT, schedule={"expr": "0 * * * *"})
    target.job("hook", payload={"text": "Event"}, delivery=HOOK | {"to": "${env:HOOK_WEBHOOK}"})
    applied()
    before = [job.definition for job in api.load(target.root).jobs]
    shutil.rmtree(target.root / "jobs")
    cronctl("import")
    assert [job.definition for job in api.load(target.root).jobs] == before
    assert planned() == {}


def test_racing_applies_leave_one_job(target, spawn):
    for number in range(5):
        target.job(f"job-{number}", payload={"message": f"Number {number}"})
    for process in [spawn("apply", "--yes") for _ in range(2)]:
        process.wait(120)
    applied()
    assert sorted(job["id"] for job in cronctl_json("list")["jobs"]) == [f"job-{number}" for number in range(5)]


def test_rollback_restores_what_the_last_apply_replaced(target):
    target.job("edited")
    target.job("deleted", payload={"text": "Event"})
    applied()
    target.job("edited", payload={"message": "Worse", "model": "stub/two"})
    target.job("added", payload={"message": "New"})
    target.remove("deleted")
    applied()
    assert "git still says otherwise" in cronctl("rollback", "--yes").err
    assert planned() == {"edited": "update", "added": "create", "deleted": "delete"}


@pytest.fixture
def scheduled(target, spawn):
    """The target, with something running its jobs."""
    if target.kind not in (OLD, NEW):
        target.configure(runtime={"agent": {"command": ["echo", "a reply"]}})
        spawn("serve")
        eventually(lambda: cronctl_json("status", code=None)["scheduler"], 60)
    return target


def test_the_plan_stays_empty_while_jobs_run(scheduled):
    scheduled.job("job", schedule={"every": "6h"}, delivery=QUIET)
    applied()
    assert cronctl_json("run", "job")["run"]["status"] == "ok"
    assert "Not due" in cronctl("run", "job", "--due").out
    assert [run["status"] for run in runs_of("job")] == ["ok"]
    assert cronctl_json("runs", "--limit", 1)["runs"] == runs_of("job")
    assert planned() == {}
    assert eventually(lambda: cronctl("status", code=None).code == 0)


@pytest.mark.parametrize("delete", [True, False])
def test_a_fired_one_shot_is_not_created_again_but_can_be_given_a_new_time(scheduled, delete):
    def soon():
        scheduled.job("once", schedule={"at": utc_time(int(time.time() + 4) * 1000)}, deleteAfterRun=delete)
        cronctl("apply", "--yes")
        eventually(lambda: not live_jobs().get("once", {}).get("enabled"), 90, 0.5)
        assert planned() == {}

    soon()
    assert ("once" in live_jobs()) != delete
    soon()
    assert delete or [run["status"] for run in runs_of("once")] == ["ok", "ok"]
